"""What a fuzzer does not know: the diff, the tests and the sample files. Nothing here runs one."""
