# B3 Binary EntryPoint 8.1, described without its SBE schema: enough to time an order to its acknowledgement.
#
#   hopstitch decode orders.pcap --layout b3-entrypoint.yaml
#
# The framing is spelled out as a model for your own; `framing: sofh_short` is the same thing.
version: 1
byte_order: little
framing:
  message_length: {at: 0, as: u16}
  magic: {at: 2, as: u16, value: 0xEB50}
  prefix: 4 # the offsets below start at the SBE header; the root block follows it, at 8
  type: {at: 2, as: u16}
common:
  schema_id: {at: 4, as: u16}
  schema_version: {at: 6, as: u16}
messages:
  - {type: 1, name: negotiate}
  - {type: 4, name: establish}
  - type: 100
    name: simple_new_order
    length: 36
    fields:
      ClOrdID: {at: 28, as: u64}
  - {type: 101, name: simple_modify_order, length: 36, like: simple_new_order}
  - {type: 200, name: accepted, length: 36, like: simple_new_order}
  - {type: 203, name: fill, length: 36, like: simple_new_order}
