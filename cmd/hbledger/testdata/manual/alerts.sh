seed
hbledger serve
url=$(receiver)
replace https://siem.example.com "$url"
echo "$url/chat" >url.txt
replace 'RUN --until POSITION' 'docs-42 --until 2'
