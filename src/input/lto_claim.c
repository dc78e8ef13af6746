// Recognises a compiler's IR, offers it to the plugins, and makes the stand-in that lto.c
// describes.
#include "base/text.h"
#include "input/lto.h"

bool is_bitcode(Bytes bytes) { return bytes.size >= 4 && !memcmp(bytes.data, "BC\xc0\xde", 4); }

static bool has_gcc_ir(const ElfFile *elf) {
  for (uint32_t i = 1; i < elf->header.section_count; i++) {
    const char *name = elf_string(elf->section_names, elf_section(elf, i).name);
    if (name && starts_with(name, ".gnu.lto_.symtab")) return true;
  }
  return false;
}

// LLVM keeps the names of sections and of symbols in one table, and the GNU tools in two.
static bool was_written_by_llvm(const ElfFile *elf) {
  ElfSymbolTable table;
  return !elf_open_symbols(elf, &table) && table.names.data == elf->section_names.data;
}

// clang's fat objects hold bitcode in a section. GNU ld's -r and objcopy pass that section on,
// although it lacks what they added or changed, so the machine code of their results is used.
static bool has_wanted_bitcode(const Link *link, const ElfFile *elf) {
  if (!switch_is_on(link->options.fat_lto_objects, has_llvm_plugin(link))) return false;
  for (uint32_t i = 1; i < elf->header.section_count; i++)
    if (elf_section(elf, i).type == SHT_LLVM_LTO) return was_written_by_llvm(elf);
  return false;
}

// A fat object has machine code as well, and links without a plugin.
static bool is_slim(const ElfFile *elf) {
  ElfSymbolTable table;
  if (elf_open_symbols(elf, &table)) return false;
  for (uint32_t i = table.first_global; i < table.count; i++) {
    const char *name = elf_string(table.names, elf_symbol(&table, i).name);
    if (name && text_equal(name, "__gnu_lto_slim")) return true;
  }
  return false;
}

bool holds_only_ir(Bytes bytes) {
  ElfFile elf;
  return is_bitcode(bytes) || (!elf_open(bytes, &elf) && has_gcc_ir(&elf) && is_slim(&elf));
}

static void make_stand_in(Link *link, const IrFile *ir) {
  Buffer entries = {.arena = link->arena}, names = {.arena = link->arena};
  elf_put_symbol(&entries, true, &(ElfSymbol){0});
  FOR_EACH (PluginSymbol symbol, ir->symbols) {
    bool is_weak = symbol.kind == IR_WEAK_DEFINED || symbol.kind == IR_WEAK_UNDEFINED;
    ElfSymbol entry = {.name = (uint32_t)names.size,
                       .binding = is_weak ? STB_WEAK : STB_GLOBAL,
                       .size = symbol.size};
    if (symbol.kind == IR_COMMON) entry.section = ELF_INDEX_COMMON;
    if (symbol.kind == IR_DEFINED || symbol.kind == IR_WEAK_DEFINED) {
      entry.section = ELF_INDEX_ABSOLUTE;
      entry.value = UINT64_MAX - ir->file->id; // equal constants would not be duplicates
    }
    elf_put_symbol(&entries, true, &entry);
    put_bytes(&names, symbol.name, strlen(symbol.name) + 1);
  }
  InputFile *file = ir->file;
  file->is_ir = true;
  file->first_global = 1;
  file->symbol_count = (uint32_t)ir->symbols.count + 1;
  file->symbol_table = (ElfSymbolTable){true, buffer_bytes(&entries), buffer_bytes(&names),
                                        .count = file->symbol_count, .first_global = 1};
}

static IrFile *offer(Loader *loader, InputFile *file, const ObjectSource *source) {
  Link *link = loader->link;
  if (!loader->lto) {
    loader->lto = NEW(link->arena, Lto);
    loader->lto->host = plugins_start(link);
    loader->lto->first_archive = loader->searched.count - (source->archive != NULL);
  }
  const OpenArchive *open =
      source->archive ? map_get(&loader->archives, text_key(source->archive)) : NULL;
  bool is_member = open && !open->archive.is_thin;
  return plugins_claim(loader->lto->host, file, source->bytes,
                       is_member ? open->path : source->path,
                       is_member ? (size_t)(source->bytes.data - open->archive.bytes.data) : 0);
}

bool lto_claim(Loader *loader, InputFile *file, const ObjectSource *source) {
  Link *link = loader->link;
  bool bitcode = is_bitcode(source->bytes), too_late = loader->lto && loader->lto->compiled;
  if (!bitcode && source->just_symbols) return false;
  bool fat_bitcode = !bitcode && has_wanted_bitcode(link, &file->elf);
  if (!bitcode && !fat_bitcode && !has_gcc_ir(&file->elf)) return false;
  if (fat_bitcode && !has_llvm_plugin(link))
    diag_fatal(link->diag,
               "%s: --fat-lto-objects asks for the file's bitcode; pass -plugin with the path of "
               "LLVMgold.so, or --no-fat-lto-objects to link its machine code",
               file->name);
  IrFile *ir = too_late ? NULL : offer(loader, file, source);
  if (ir) {
    link->used_lto = true;
    make_stand_in(link, ir);
    VEC_PUSH(link->arena, loader->lto->claimed, ir);
    return true;
  }
  // A partial link may pass GCC's IR on, for the final link to compile.
  if (!bitcode && (link->options.relocatable || !is_slim(&file->elf))) return false;
  if (too_late)
    diag_fatal(link->diag,
               "%s: only the code that link-time optimization made needs this file, "
               "which is too late to compile it; build it without -flto",
               file->name);
  if (bitcode)
    diag_fatal(link->diag,
               "%s: the file is LLVM bitcode; pass -plugin with the path of LLVMgold.so, "
               "or compile without -flto",
               file->name);
  diag_fatal(link->diag,
             "%s: the file holds only GCC's IR, and no plugin took it; link through gcc "
             "with -flto, or compile with -ffat-lto-objects",
             file->name);
}
