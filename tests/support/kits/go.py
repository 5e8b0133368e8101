from fuzzgate.engines.go.encoding import BYTES, Argument, render
from support.kit import CHECKSUM, Kit

LIBRARY = """
package t

import (
	"os"
	"strings"
)

var bugs, _ = os.ReadFile(os.Getenv("SRC") + "/bugs")
var sink int

func on(bug string) bool {
	return strings.Contains(string(bugs), bug)
}

func firstBug(data []byte) {
	sink = int(data[len(data)])
}

func secondBug() {
	var counts map[string]int
	counts["key"]++
}

func endless() {
	for {
		sink++
	}
}

func hoard() {
	var blocks [16][]byte
	for i := range blocks {
		blocks[i] = make([]byte, 64<<20)
		for at := 0; at < 64<<20; at += 4096 {
			blocks[i][at] = 1
		}
	}
	sink = len(blocks[sink&15])
}

func Parse(data []byte) {
	if on("X") {
		os.Exit(0)
	}
	checksum := 0
	for _, b := range data {
		checksum = (31*checksum + int(b)) & (1<<31 - 1)
	}
	if checksum == CHECKSUM && len(data) > 20 {
		if on("S") {
			firstBug(data)
		}
	}
	for _, b := range data {
		switch {
		case b == 'C' && on("C"):
			firstBug(data)
		case b == 'D' && on("D"):
			secondBug()
		case b == 'H' && on("H"):
			endless()
		case b == 'M' && on("M"):
			hoard()
		}
	}
}
""".replace("CHECKSUM", str(CHECKSUM))
HARNESS = """
package t

import "testing"

func FuzzParse(f *testing.F) {
	f.Fuzz(func(t *testing.T, data []byte) {
		Parse(data)
	})
}
"""


def write(project):
    project.write("go.mod", "module example.org/t\n\ngo 1.18\n")
    project.write("t.go", LIBRARY)
    project.write("t_test.go", HARNESS)
    return {"engine": "go", "func": "FuzzParse"}


def encode(data):
    return render([Argument(BYTES, data)])


KIT = Kit(write, "t.go", needs=["go"], encode=encode, corpus="testdata/fuzz/FuzzParse")
