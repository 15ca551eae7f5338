package redact

import (
	"strings"
	"sync"
)

// minTokenBytes is the length of the shortest token that is known by its shape.
const minTokenBytes = 16

// A shape is how a vendor's tokens begin. A prefix that ordinary names have too must be followed by a stretch of
// letters and digits that is not a word.
type shape struct {
	prefix  string
	stretch int
}

var shapes = [...]shape{
	{"hbl_", 16},                                                                        // this ledger's
	{"ghp_", 0}, {"gho_", 0}, {"ghu_", 0}, {"ghs_", 0}, {"ghr_", 0}, {"github_pat_", 0}, // GitHub
	{"glpat-", 0}, {"gldt-", 0}, {"glrt-", 0}, {"glptt-", 0}, {"glcbt-", 0}, {"gloas-", 0}, // GitLab
	{"ATATT3", 0}, {"ATBB", 24}, // Atlassian
	{"sk-ant-", 0}, {"sk-proj-", 0}, {"sk-svcacct-", 0}, {"sk-admin-", 0}, {"sk-or-", 0}, {"sk-live-", 0}, {"sk-test-", 0},
	{"sk-", 16}, {"hf_", 24}, {"gsk_", 24}, {"xai-", 24}, {"pplx-", 24}, {"r8_", 24}, {"nvapi-", 0}, {"lsv2_", 0}, // models
	{"AKIA", 16}, {"ASIA", 16}, {"ABSK", 32}, // AWS
	{"AIza", 0}, {"ya29.", 0}, {"GOCSPX-", 0}, // Google
	{"dop_v1_", 0}, {"doo_v1_", 0}, {"dor_v1_", 0}, {"dapi", 32}, {"LTAI", 12}, {"HRKU-", 0}, {"fo1_", 0}, {"fm2_", 0},
	{"nfp_", 24}, {"sbp_", 24}, {"sb_secret_", 0}, {"pscale_tkn_", 0}, {"pscale_pw_", 0}, {"tskey-", 0}, {"pul-", 32}, // hosting
	{"xoxb-", 0}, {"xoxp-", 0}, {"xoxa-", 0}, {"xoxr-", 0}, {"xoxs-", 0}, {"xoxe", 0}, {"xoxc-", 0}, {"xapp-1-", 0}, // Slack
	{"sk_live_", 0}, {"sk_test_", 0}, {"rk_live_", 0}, {"rk_test_", 0}, {"whsec_", 0}, {"sq0atp-", 0}, {"sq0csp-", 0},
	{"shpat_", 0}, {"shpca_", 0}, {"shppa_", 0}, {"shpss_", 0}, // payments
	{"npm_", 24}, {"pypi-Ag", 0}, {"rubygems_", 32}, {"dckr_pat_", 0}, {"dckr_oat_", 0}, {"AKCp", 32}, // registries
	{"hvs.", 0}, {"hvb.", 0}, {"atlasv1.", 0}, {"dp.pt.", 0}, {"dp.st.", 0}, {"AGE-SECRET-KEY-", 0}, {"SUA", 55}, // secret stores
	{"SG.", 8}, {"xkeysib-", 0}, {"lin_api_", 0}, {"ntn_", 24}, {"PMAK-", 0}, {"figd_", 0},
	{"glsa_", 0}, {"glc_", 24}, {"sntrys_", 0}, {"sntryu_", 0}, {"NRAK-", 0}, {"squ_", 32}, {"sqp_", 32},
	{"eyJ", 12}, // a JWT, or other JSON in base64
}

// tokens finds tokens by their shapes. One runs to the end of the name that it starts in, or to the domain or file
// extension that ends the name.
func (f *finder) tokens() {
	s := f.text
	for start := 0; start < len(s); start++ {
		end := skip(s, start, isNameByte)
		for i := start; i+minTokenBytes <= end; i++ {
			if startsWord(s, i) && hasShape(s[i:end]) {
				f.mask(i, i+len(withoutDomain(strings.TrimRight(s[i:end], "."))))
				break
			}
		}
		start = end
	}
}

// withoutDomain takes the labels that are ordinary words off the end of a name.
func withoutDomain(name string) string {
	for top := true; ; top = false {
		dot := strings.LastIndexByte(name, '.')
		label := name[dot+1:]
		if dot < minTokenBytes || label == "" || hasUpper(label) || len(label) >= minTokenBytes && hasDigit(label) ||
			top && (skip(label, 0, isLower) < len(label) || len(label) >= minTokenBytes) {
			return name
		}
		name = name[:dot]
	}
}

// startsWord reports whether a word may start at s[i]: also after an escape such as \n or %3D, or a short flag.
func startsWord(s string, i int) bool {
	return !isAlnum(byteAt(s, i-1)) || byteAt(s, i-2) == '\\' || byteAt(s, i-3) == '%' ||
		byteAt(s, i-2) == '-' && byteAt(s, i-3) == ' '
}

var shapesByFirstLetter = sync.OnceValue(func() *[32][]shape {
	var index [32][]shape
	for _, s := range shapes {
		index[s.prefix[0]%32] = append(index[s.prefix[0]%32], s)
	}
	return &index
})

func hasShape(name string) bool {
	for _, shape := range shapesByFirstLetter()[name[0]%32] {
		if name[1]|0x20 != shape.prefix[1]|0x20 || !hasPrefixFold(name, shape.prefix) {
			continue
		}
		rest := name[len(shape.prefix):]
		if len(rest) < shape.stretch || !strings.HasPrefix(name, shape.prefix) && !shape.fitsInOneCase(name) {
			continue
		}
		stretch := rest[:shape.stretch]
		isWord := skip(stretch, 0, isLower) == len(stretch) && byteAt(rest, len(stretch)) != 0 && !isAlnum(rest[len(stretch)])
		if shape.stretch == 0 || skip(stretch, 0, isAlnum) == len(stretch) && (!isWord || shape.prefix == "AKIA") {
			return true
		}
	}
	return false
}

// fitsInOneCase reports whether a name whose prefix is in the wrong case is a token all the same, as in a host name that
// has been lower-cased. Ordinary names start so more often, so more is asked of the rest.
func (s shape) fitsInOneCase(name string) bool {
	const looked = 48
	rest, _, _ := strings.Cut(name[len(s.prefix):min(len(name), looked)], ".")
	start := name[:len(s.prefix)+len(rest)]
	if hasUpper(start) && hasLower(start) || len(rest) < minTokenBytes {
		return false
	}
	return s.prefix == "AKIA" || hasDigit(rest) && longestRun(rest) >= minTokenBytes*3/4
}

// longestRun is the length of the longest stretch of letters and digits.
func longestRun(s string) (longest int) {
	for i := 0; i < len(s); i++ {
		end := skip(s, i, isAlnum)
		longest, i = max(longest, end-i), end
	}
	return longest
}

// privateKeys masks what stands between the armour lines of a PEM or PGP private key.
func (f *finder) privateKeys() {
	s, endless := f.text, false
	for at := 0; ; {
		next := strings.Index(s[at:], "PRIVATE KEY")
		if next < 0 {
			return
		}
		header := s[max(at, at+next-len("BEGIN SSH2 ENCRYPTED ")) : at+next]
		at += next + len("PRIVATE KEY")
		rest := strings.TrimPrefix(s[at:], " BLOCK")
		if !strings.Contains(header, "BEGIN ") || !hasAnyPrefix(rest, "--", " --") {
			continue
		}
		at = len(s) - len(strings.TrimLeft(rest, " -"))
		length := -1
		if !endless {
			length = strings.Index(s[at:], "-----END ")
		}
		if endless = length < 0; endless { // the key is cut short, or this is only its first line
			length = skip(s[at:], 0, isArmourByte)
		}
		if length >= minTokenBytes {
			f.mask(at, at+length)
		}
		at += length
	}
}

func isArmourByte(c byte) bool { return isAlnum(c) || strings.IndexByte("+/=\\\r\n\t :,-", c) >= 0 }
