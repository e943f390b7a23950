/* One field of a binary message. */
#pragma once

#include "base/bytes.h"
#include "base/settings.h"
#include "base/value.h"

enum field_form {
    FORM_UNSIGNED,
    FORM_SIGNED,
    FORM_REAL,
    FORM_TEXT,          /* padded on the right with spaces, or ended by NUL */
    FORM_BYTES,         /* as text if it is that, else every byte */
    FORM_DIGITS,        /* a decimal number as text, padded on either side */
    FORM_SECRET,        /* never read */
    FORM_SECONDS_NANOS, /* two 32-bit numbers, read as nanoseconds */
    FORM_CONSTANT,      /* takes no bytes */
};

/* What a time counts from. */
enum time_base { NOT_A_TIME, SINCE_1970, SINCE_MIDNIGHT, SINCE_LAST_SECOND };

enum { MAX_ANNOUNCED_FIELDS = 64 };

struct binary_field {
    uint32_t offset, size;
    enum field_form form;
    bool big_endian, in_packet_header;
    bool is_optional;  /* then it is absent when its bytes read as `null` */
    bool has_exponent; /* a signed byte at `exponent_offset` stands in for `decimals` */
    /*
     * `offset` is then that of a byte that counts the bytes of flags after it. The fields whose bits are set follow
     * those. This one has the bit `flag`, from the lowest of the first byte, and those before it have these sizes.
     */
    bool is_announced;
    uint8_t flag, sizes_before[MAX_ANNOUNCED_FIELDS];
    uint32_t decimals, exponent_offset, since_version;
    uint64_t null;
    enum time_base since;
    int64_t unit_ns;
    char name[NAME_BYTES], constant[NAME_BYTES];
};

/* `size` is 1 to 8. */
static inline uint64_t load_number(const uint8_t *bytes, size_t size, bool big_endian)
{
    switch (size) {
    case 1:
        return bytes[0];
    case 2:
        return big_endian ? load_be16(bytes) : load_le16(bytes);
    case 4:
        return big_endian ? load_be32(bytes) : load_le32(bytes);
    case 8:
        return big_endian ? load_be64(bytes) : load_le64(bytes);
    default: {
        uint64_t number = 0;
        for (size_t i = 0; i < size; i++)
            number = number << 8 | bytes[big_endian ? i : size - 1 - i];
        return number;
    }
    }
}

/* For a whole number whose place the caller has checked. */
static inline uint64_t binary_field_number(const struct binary_field *field, const uint8_t *data)
{
    return load_number(data + field->offset, field->size, field->big_endian);
}

/* False if the field is null or does not lie within `length`. */
bool binary_field_read(const struct binary_field *field, const uint8_t *data, size_t length, struct value *value);
/* The same for one that `is_announced`. */
bool binary_field_read_announced(const struct binary_field *field, const uint8_t *data, size_t length,
                                 struct value *value);
/* Sets form and size from a layout's word, such as `u32` or `text8`. */
bool binary_field_parse_form(const char *word, struct binary_field *field);
/* A field with such a name is masked, whatever its layout or schema says. */
bool name_suggests_secret(const char *name);
