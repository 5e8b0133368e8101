from support.kit import CHECKSUM, Kit

NEEDS = ["java", "javac", "mvn"]
LIBRARY = """
package demo;

import java.nio.file.Files;
import java.nio.file.Path;

public class Library {
  static String bugs;
  static volatile Object sink;

  public static void start() throws Exception {
    bugs = Files.readString(Path.of(System.getenv("SRC"), "bugs"));
  }

  static void firstBug() {
    sink = Integer.parseInt("one");
  }

  static void secondBug(byte[] data) {
    sink = data[data.length];
  }

  static void endless() {
    while (true) {
      sink = null;
    }
  }

  static void hoard() {
    sink = new byte[16][64 << 20];
  }

  public static void run(byte[] data) {
    if (bugs.contains("X")) Runtime.getRuntime().halt(0);
    int checksum = 0;
    for (byte next : data) checksum = (31 * checksum + next) & Integer.MAX_VALUE;
    if (checksum == CHECKSUM && data.length > 20) {
      if (bugs.contains("S")) firstBug();
    }
    for (byte next : data) {
      if (next == 'C' && bugs.contains("C")) firstBug();
      if (next == 'D' && bugs.contains("D")) secondBug(data);
      if (next == 'H' && bugs.contains("H")) endless();
      if (next == 'M' && bugs.contains("M")) hoard();
    }
  }
}
""".replace("CHECKSUM", str(CHECKSUM))
HARNESS = """
package demo;

public class Harness {
  public static void fuzzerInitialize() throws Exception {
    Library.start();
  }

  public static void fuzzerTestOneInput(byte[] data) {
    Library.run(data);
  }
}
"""
_JAVAC = 'javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -proc:none -g -cp "$JAZZER_API_PATH"'
# These hooks rewrite classes of the JDK, whereupon the JVM drops all the code that it has compiled.
_HOOKS = ("RegexRoadblocks", "OsCommandInjection", "ServerSideRequestForgery")
# As it starts, Jazzer reads every class of every module.
_MODULES = "java.instrument,java.logging,java.management,jdk.attach,jdk.unsupported"
QUICK_START = {
    "args": [
        "--disabled_hooks="
        + ":".join(f"com.code_intelligence.jazzer.sanitizers.{h}" for h in _HOOKS)
    ],
    "env": {"JDK_JAVA_OPTIONS": f"-XX:TieredStopAtLevel=1 --limit-modules={_MODULES}"},
    # Jazzer makes long inputs at once, and each cut that still fails costs a start.
    "max_len": 4,
}


def javac(sources):
    """A `build` that starts the compiler only for sources that it has not seen."""
    return f"""
    classes="$WORK/$(cat {sources} | sha256sum | cut -c-16)"
    [ -d "$classes" ] || {{ {_JAVAC} -d "$classes.new" {sources} && mv "$classes.new" "$classes"; }}
    cp -r "$classes/." "$OUT"
    """


def write(project):
    project.write("src/demo/Library.java", LIBRARY)
    project.write("fuzz/demo/Harness.java", HARNESS)
    build = javac("src/demo/Library.java fuzz/demo/Harness.java")
    return {"engine": "jazzer", "class": "demo.Harness", "build": build, **QUICK_START}


KIT = Kit(write, "src/demo/Library.java", needs=NEEDS, hang_triage_seconds=120)
