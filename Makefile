BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra
PROJECT_FLAGS = -std=c11 -D_GNU_SOURCE -Isrc $(WARNINGS)
# Static, because loading shared libraries would cost more time than a small link does.
LDLIBS = -l:libz.a -l:libzstd.a -l:libmd.a -l:libsupc++.a

SOURCES = $(sort $(wildcard src/*/*.c src/arch/*/*.c))
OBJECTS = $(SOURCES:src/%.c=$(BUILD)/obj/%.o)
LINKER = $(BUILD)/bin/ld.whittle

all: $(LINKER) $(BUILD)/libexec/whittle/ld $(BUILD)/libexec/whittle/ld.bfd

$(LINKER): $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/obj/%.o: src/%.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/libexec/whittle/%: | $(LINKER)
	@mkdir -p $(@D)
	ln -sf ../../bin/ld.whittle $@

-include $(OBJECTS:.o=.d)
