seed
replace 3f9a1c07d2b64e85 "$(hbledger findings -o json | field id)"
