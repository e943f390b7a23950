#include "collector/protocols/sbe.h"

int sbe_schema_load(struct layout *layout, const char *path, struct error *err)
{
    (void)layout;
    return error_set(err, "%s: SBE schemas cannot be read yet", path);
}
