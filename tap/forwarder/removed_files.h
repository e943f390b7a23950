/* Finds ring files that have lost their names, through the descriptors that their programs keep. */
#pragma once

/* `entry` in the open directory `folder` leads to the file that was called `name`. */
typedef void removed_file_visitor(void *context, int folder, const char *entry, const char *name);

/* `directory` has no symbolic links. Reads /proc, so it is for when something may have been removed. */
void removed_files_find(const char *directory, removed_file_visitor *visit, void *context);
