package zone

import (
	"os"
	"testing"
)

func TestData(t *testing.T) {
	for _, test := range []struct{ text, data string }{
		{"host A 192.0.2.1", "\xc0\x00\x02\x01"},
		{"host 60 IN mx 10 mail.example.", "\x00\x0a\x04mail\x07example\x00"},
		{"$ORIGIN org.\nwww CNAME @ ; alias\n", "\x03org\x00"},
		{`note TXT "say \"hi\"" twice`, "\x08say \"hi\"\x05twice"},
		{"host SRV ( 0 1\n 80 . )", "\x00\x00\x00\x01\x00\x50\x00"},
		{`host TYPE731 \# 4 0a00 0001`, "\x0a\x00\x00\x01"},
	} {
		records, err := Parse(test.text)
		if err != nil || string(records[0].Data) != test.data {
			t.Errorf("%q gave %v, %v", test.text, records, err)
		}
	}
}

func TestErrors(t *testing.T) {
	for _, text := range []string{
		"host A 2001:db8::1",
		"host MX 70000 mail",
		"a..b NS ns1",
		"host SOA ( ns1",
		`note TXT "open`,
		"$INCLUDE other.zone",
	} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestFiles(t *testing.T) {
	for name, count := range map[string]int{
		"example.zone": 8,
		"signed.zone":  2,
	} {
		text, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		if records, err := Parse(string(text)); len(records) != count {
			t.Errorf("%s gave %d records, %v", name, len(records), err)
		}
	}
}
