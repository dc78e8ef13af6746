# libFuzzer on everything that the linker parses. docs/testing.md describes the targets.
FUZZ_CC ?= clang-14
# Tracing comparisons would halve the speed, and the seeds and dictionaries hold the magic words.
FUZZ_CFLAGS = $(SANITIZE) -$(FUZZ_LEVEL) -gline-tables-only -DWHITTLE_FUZZING \
  -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls
FUZZ_BUILD = $(BUILD)/fuzz/$(FUZZ_LEVEL)
FUZZ_LEVEL = O1

.PHONY: fuzz fuzz-sample

$(BUILD)/bin/fuzzer: $(wildcard fuzz/*.[ch]) $(BUILD)/libwhittle.a
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) -fsanitize=fuzzer -Wl,--wrap=file_read,--wrap=writer_start \
	  -o $@ $(filter-out %.h,$^) $(LDLIBS)

# Optimizing would take longer than the sample does.
fuzz-sample: FUZZ_LEVEL = O0
fuzz-sample: FUZZ_FLAGS = --sample
fuzz fuzz-sample:
	@tools/install-packages test
	+@$(SUBMAKE) -s all
	+@$(SUBMAKE) -s BUILD=$(FUZZ_BUILD) CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_CFLAGS)' $(FUZZ_BUILD)/bin/fuzzer
	WHITTLE='$(LINKER)' PYTHONPATH=tests $(PYTHON) -m fuzz --fuzzer=$(FUZZ_BUILD)/bin/fuzzer \
	  --jobs=$(JOBS) $(FUZZ_FLAGS)
