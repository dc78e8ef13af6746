# Firmware for QEMU's RISC-V virt machine, with picolibc and its own linker script.
#   make          links with Whittle
#   make run      also runs the image
#   make compare  links with GNU ld too, runs both images and prints their sizes

WHITTLE_DIR ?= /usr/local/libexec/whittle
WHITTLE_FLAGS ?=
OUT ?= build

CROSS = riscv64-unknown-elf-
TARGET = -march=rv32imac -mabi=ilp32 --specs=picolibc.specs
COMPILE = $(CROSS)gcc $(TARGET) -Os -g -Wall -Wextra -ffunction-sections -fdata-sections
LINK = $(CROSS)gcc $(TARGET) --oslib=semihost --crt0=hosted -Wl,--gc-sections \
  -Wl,--defsym=__flash=0x80000000,--defsym=__flash_size=256K \
  -Wl,--defsym=__ram=0x80040000,--defsym=__ram_size=64K
QEMU = qemu-system-riscv32 -M virt -bios none -display none -monitor none -serial none \
  -semihosting-config enable=on -kernel

.PHONY: all run compare

all: $(OUT)/whittle.elf

$(OUT)/sensor.o: sensor.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# -B is the only change. GCC would quietly use GNU ld if the folder held no linker.
$(OUT)/whittle.elf: $(OUT)/sensor.o $(WHITTLE_DIR)/ld
	$(LINK) -B $(WHITTLE_DIR) $(WHITTLE_FLAGS) -o $@ $< -lm

$(OUT)/gnu.elf: $(OUT)/sensor.o
	$(LINK) -o $@ $< -lm

$(OUT)/%.bin: $(OUT)/%.elf
	$(CROSS)objcopy -O binary $< $@

run: $(OUT)/whittle.elf
	$(QEMU) $<

compare: $(OUT)/gnu.bin $(OUT)/whittle.bin
	@echo "Linked by GNU ld:" && $(QEMU) $(OUT)/gnu.elf 2>&1
	@echo && echo "Linked by Whittle:" && $(QEMU) $(OUT)/whittle.elf 2>&1
	@echo && echo "Flash bytes:"
	@printf '  %-8s %6d\n' "GNU ld" $$(wc -c <$(OUT)/gnu.bin) Whittle $$(wc -c <$(OUT)/whittle.bin)
