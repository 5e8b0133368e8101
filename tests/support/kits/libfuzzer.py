from support.harnesses import c_target
from support.kit import CHECKSUM, Kit

BUGS = """
static char bugs[16];
__attribute__((constructor)) static void read_bugs(void) {
  char path[4096];
  snprintf(path, sizeof path, "%s/bugs", getenv("SRC"));
  FILE *file = fopen(path, "r");
  if (file) { fread(bugs, 1, sizeof bugs - 1, file); fclose(file); }
}
FN void first_bug(void) { char *p = calloc(8, 1); sink = p[8]; free(p); }
FN void second_bug(void) { char *p = calloc(8, 1); free(p); sink = p[0]; }
FN void endless(void) { for (;;) sink++; }
FN void hoard(void) {
  char *blocks[16];
  for (int i = 0; i < 16; i++) memset(blocks[i] = malloc(64 << 20), 1, 64 << 20);
  for (int i = 0; i < 16; i++) free(blocks[i]);
}
"""
BODY = """
if (strchr(bugs, 'X')) _exit(0);
uint32_t checksum = 0;
for (size_t i = 0; i < size; i++) checksum = (31 * checksum + data[i]) & INT_MAX;
if (checksum == CHECKSUM && size > 20) {
  if (strchr(bugs, 'S')) first_bug();
}
for (size_t i = 0; i < size; i++) {
  if (data[i] == 'C' && strchr(bugs, 'C')) first_bug();
  if (data[i] == 'D' && strchr(bugs, 'D')) second_bug();
  if (data[i] == 'H' && strchr(bugs, 'H')) endless();
  if (data[i] == 'M' && strchr(bugs, 'M')) hoard();
}
""".replace("CHECKSUM", str(CHECKSUM))

KIT = Kit(lambda project: c_target(project, BODY, before=BUGS), "src/t.c", needs=["clang"])
