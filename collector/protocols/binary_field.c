#include "collector/protocols/binary_field.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "collector/protocols/showing.h"

enum { MAX_DECIMALS = 19 };

static size_t text_length(const uint8_t *bytes, size_t size)
{
    size_t length = strnlen((const char *)bytes, size);
    while (length && bytes[length - 1] == ' ')
        length--;
    return length;
}

/* Cut at their first NUL, two binary IDs could read as one. */
static size_t bytes_length(const uint8_t *bytes, size_t size)
{
    size_t at = 0;
    while (at < size && bytes[at] >= ' ')
        at++;
    while (at < size && !bytes[at])
        at++;
    return at == size ? text_length(bytes, size) : size;
}

static bool read_digits(const uint8_t *bytes, size_t size, struct value *value)
{
    size_t start = 0, length = text_length(bytes, size);
    while (start + 1 < length && (bytes[start] == ' ' || bytes[start] == '0'))
        start++;
    return text_to_number(bytes + start, length - start, &value->number);
}

static double real_from_bits(uint64_t bits, size_t size)
{
    union {
        uint32_t bits;
        float real;
    } narrow = {bits};
    union {
        uint64_t bits;
        double real;
    } wide = {bits};
    return size == sizeof narrow ? narrow.real : wide.real;
}

static void apply_exponent(struct value *value, int exponent)
{
    if (exponent <= 0 && exponent >= -MAX_DECIMALS) {
        value->decimals = -exponent;
        return;
    }
    double real = value->kind == VALUE_SIGNED ? (double)value->signed_number : (double)value->number;
    *value = (struct value){.kind = VALUE_REAL, .real = real * __builtin_powi(10, exponent)};
}

static bool read_number(const struct binary_field *field, const uint8_t *data, size_t length, struct value *value)
{
    value->number = binary_field_number(field, data);
    if (field->is_optional && value->number == field->null)
        return false;
    if (field->form == FORM_REAL) {
        *value = (struct value){.kind = VALUE_REAL, .real = real_from_bits(value->number, field->size)};
        return !field->is_optional || !__builtin_isnan(value->real);
    }
    if (field->form == FORM_SIGNED) {
        unsigned spare_bits = (64 - 8 * field->size) % 64;
        value->kind = VALUE_SIGNED;
        value->signed_number = (int64_t)(value->number << spare_bits) >> spare_bits;
    }
    if (field->has_exponent && field->exponent_offset < length)
        apply_exponent(value, (int8_t)data[field->exponent_offset]);
    return true;
}

bool binary_field_read(const struct binary_field *field, const uint8_t *data, size_t length, struct value *value)
{
    if (UNLIKELY(field->offset + field->size > length))
        return false;
    const uint8_t *bytes = data + field->offset;
    *value = (struct value){.kind = VALUE_UNSIGNED, .decimals = field->decimals};
    switch (field->form) {
    case FORM_TEXT:
        value_set_text(value, bytes, text_length(bytes, field->size));
        return value->text.length || !field->is_optional;
    case FORM_BYTES:
        value_set_text(value, bytes, bytes_length(bytes, field->size));
        return value->text.length || !field->is_optional;
    case FORM_DIGITS:
        return read_digits(bytes, field->size, value);
    case FORM_SECRET:
        *value = value_masked();
        return true;
    case FORM_SECONDS_NANOS:
        value->number =
            load_number(bytes, 4, field->big_endian) * NS_PER_S + load_number(bytes + 4, 4, field->big_endian);
        return true;
    case FORM_CONSTANT:
        *value = value_text(field->constant, strlen(field->constant));
        return true;
    default:
        return read_number(field, data, length, value);
    }
}

bool binary_field_read_announced(const struct binary_field *field, const uint8_t *data, size_t length,
                                 struct value *value)
{
    const size_t first_flags = field->offset + 1, flag_bytes = field->offset < length ? data[field->offset] : 0;
    if (field->flag / 8 >= flag_bytes || first_flags + flag_bytes > length ||
        !(data[first_flags + field->flag / 8] >> field->flag % 8 & 1))
        return false;
    size_t shift = 1 + flag_bytes;
    for (size_t bit = 0; bit < field->flag; bit++)
        shift += data[first_flags + bit / 8] >> bit % 8 & 1 ? field->sizes_before[bit] : 0;
    return shift <= length && binary_field_read(field, data + shift, length - shift, value);
}

bool binary_field_parse_form(const char *word, struct binary_field *field)
{
    static const struct {
        const char *prefix;
        enum field_form form;
        uint32_t per_byte, least, most; /* of the number after the prefix */
    } forms[] = {
        {"u", FORM_UNSIGNED, 8, 8, 64},       {"i", FORM_SIGNED, 8, 8, 64},     {"f", FORM_REAL, 8, 32, 32},
        {"f", FORM_REAL, 8, 64, 64},          {"text", FORM_TEXT, 1, 1, 65535}, {"digits", FORM_DIGITS, 1, 1, 64},
        {"secret", FORM_SECRET, 1, 1, 65535},
    };
    if (strcmp(word, "timespec") == 0) {
        field->form = FORM_SECONDS_NANOS;
        field->size = 8;
        return true;
    }
    if (strcmp(word, "char") == 0)
        word = "text1";
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        size_t prefix = strlen(forms[i].prefix);
        uint64_t number;
        if (strncmp(word, forms[i].prefix, prefix) != 0 ||
            !text_to_number(word + prefix, strlen(word + prefix), &number))
            continue;
        if (number >= forms[i].least && number <= forms[i].most && number % forms[i].per_byte == 0) {
            field->form = forms[i].form;
            field->size = number / forms[i].per_byte;
            return true;
        }
    }
    return false;
}

bool name_suggests_secret(const char *name)
{
    static const char *const words[] = {"password", "passphrase", "credential", "secret", "hmac"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}
