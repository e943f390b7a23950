#include "collector/live/arp.h"

#include "base/bytes.h"

enum {
    TYPE_AT = 2 * MAC_BYTES,
    TAG_BYTES = 4,
    /* From the EtherType on. A party is a MAC and an IPv4 address. */
    OPERATION_AT = 8,
    SENDER_AT = 10,
    TARGET_AT = 20,
    PARTY_BYTES = 10,
    ARP_END = 30,
    OPERATION_REPLY = 2,
};

bool arp_answer(const struct packet *request, struct in_addr address, const uint8_t mac[MAC_BYTES],
                uint8_t reply[ARP_REPLY_BYTES])
{
    static const uint8_t asks_for_ipv4[SENDER_AT] = {0x08, 0x06, 0, 1, 0x08, 0, MAC_BYTES, 4, 0, 1};
    if (request->length < TYPE_AT + ARP_END)
        return false;
    size_t at = TYPE_AT + (load_be16(request->data + TYPE_AT) == 0x8100 ? TAG_BYTES : 0);
    const uint8_t *question = request->data + at;
    if (request->length < at + ARP_END || memcmp(question, asks_for_ipv4, sizeof asks_for_ipv4) != 0 ||
        memcmp(question + TARGET_AT + MAC_BYTES, &address, sizeof address) != 0)
        return false;
    bool sender_is_group = question[SENDER_AT] & 1;
    if (sender_is_group)
        return false;

    memset(reply, 0, ARP_REPLY_BYTES);
    memcpy(reply, question + SENDER_AT, MAC_BYTES);
    memcpy(reply + MAC_BYTES, mac, MAC_BYTES);
    memcpy(reply + TYPE_AT, request->data + TYPE_AT, at - TYPE_AT + OPERATION_AT);
    uint8_t *answer = reply + at;
    store_be16(answer + OPERATION_AT, OPERATION_REPLY);
    memcpy(answer + SENDER_AT, mac, MAC_BYTES);
    memcpy(answer + SENDER_AT + MAC_BYTES, &address, sizeof address);
    memcpy(answer + TARGET_AT, question + SENDER_AT, PARTY_BYTES);
    return true;
}
