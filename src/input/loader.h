// What the parts of the loader share.
#pragma once

#include "format/archive.h"
#include "input/load.h"

// An entry of an archive's index.
typedef struct Candidate {
  Key name;
  const uint64_t *member; // NULL once the entry is settled for good
} Candidate;

typedef struct OpenArchive {
  const char *path;
  Archive archive;
  VEC(Candidate) candidates; // the index entries; none once all members are taken
  bool is_lone_object;       // of --start-lib; the archive's bytes are its one member
  Map extracted;             // by member offset
} OpenArchive;

// Positions in Loader.searched.
typedef struct ArchiveRange {
  size_t first, end;
} ArchiveRange;

typedef struct Loader {
  Link *link;
  TargetChooser *choose_target;
  bool has_main_script, has_read_ahead;
  StatementList late_statements; // of input scripts, waiting to follow the default script
  const char *entry_of_inputs;   // the last ENTRY in an input script
  Map archives;                  // by path
  Map first_offers;              // under -flavor gnu, the first archive that lists each symbol
  Map comdat_groups;             // a section of the first group with each signature
  Map link_once_names;           // the first .gnu.linkonce section with each name
  VEC(OpenArchive *) searched;   // in order, once for each mention
  VEC(ArchiveRange) groups;
  Map inputs_by_name, inputs_by_base_name; // a statement, and a list, of the first so many:
  size_t named_statements;
  Map read_ahead;  // the Bytes of files that are yet to be loaded, by path
  struct Lto *lto; // NULL until an input holds IR
} Loader;

typedef struct ObjectSource {
  Bytes bytes;
  const char *path, *archive;
  Symbol *wanted_for;
  bool just_symbols;
} ObjectSource;

// load_object.c
InputFile *load_object(Loader *loader, const ObjectSource *source);

// object.c: reads the sections and local symbols of an opened file.
void read_object(Loader *loader, InputFile *file);
// Fills in where a symbol of this file is defined.
void define_from_elf(Link *link, InputFile *file, const ElfSymbol *from, Symbol *symbol);

// section_types.c
void check_section_types(Link *link, const InputFile *file);

// resolve.c
void resolve_globals(Link *link, InputFile *file);
// The symbol that an undefined reference to this name means under --wrap.
Symbol *resolve_reference(Link *link, const char *name);

// common.c
void place_common_symbols(Link *link);

// archives.c
OpenArchive *open_archive(Loader *loader, const char *path, Bytes bytes);
// An object of --start-lib, as an archive with that one member.
OpenArchive *open_lazy_object(Loader *loader, const char *path, Bytes bytes);
// Lets every index entry extract its member again.
void list_candidates(Link *link, OpenArchive *open);
// The two differ for a thin archive, where only the second opens the member's own file.
ArchiveMember find_member(Link *link, const OpenArchive *open, uint64_t offset);
ArchiveMember read_member(Link *link, const OpenArchive *open, uint64_t offset);
bool archive_suits_target(Loader *loader, OpenArchive *open);

// extract.c
// Searches the archives until they yield nothing.
void rescan_group(Loader *loader, ArchiveRange group);
void extract_all(Loader *loader, OpenArchive *open);
void extract_needed(Loader *loader, OpenArchive *open);

// scripts.c
void start_scripts(Loader *loader);
// Adds the default script, if it is wanted and the target is known by now, and what follows it.
void complete_main_script(Loader *loader);
// The script's statements follow statement `at`, or all others if they describe output sections.
void load_script(Loader *loader, const char *path, Bytes text, size_t at);

// pattern_files.c
// The statement that has to be loaded now, because the pattern names its file, or NULL.
Statement *input_of_pattern(Loader *loader, Statement *pattern);

// search.c
// NULL if a file that a script names is nowhere.
const char *seek_file(Loader *loader, const Statement *statement);
// Fails the link if there is no such file.
const char *find_input(Loader *loader, const Statement *statement);

// read.c
// Fails the link if the file cannot be read.
Bytes read_input(Link *link, const char *path);
// The same, but in a large link it reads the command line's later objects too, on several threads.
Bytes read_listed_input(Loader *loader, const char *path);

// binary.c
void load_binary(Link *link, const char *path, Bytes bytes);
