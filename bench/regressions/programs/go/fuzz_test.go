package zone

import "testing"

func FuzzParse(f *testing.F) {
	f.Add([]byte("$ORIGIN example.com.\n$TTL 300\nwww IN A 192.0.2.1\n"))
	f.Add([]byte("@ SOA ns1 admin ( 1 2 3 4 5 )\n  MX 10 mail\n"))
	f.Add([]byte("note 60 TXT \"some text\" ; a comment\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		Parse(string(text))
	})
}
