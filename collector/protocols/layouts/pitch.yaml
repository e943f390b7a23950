# Cboe PITCH for US equities, with its gap-request and spin sessions
version: 1
framing: pitch
timezone: America/New_York
packet:
  unit: {at: 3, as: u8}
messages:
  - type: 0x20
    name: time
    length: 6
    fields:
      seconds: {at: 2, as: u32, since: midnight, unit: s}
  - type: 0x97
    name: unit_clear
    length: 6
    fields:
      time_offset: {at: 2, as: u32}
      time: {at: 2, as: u32, since: last_second}
  - {type: 0x2D, name: end_of_session, length: 6, like: unit_clear}
  - {type: 0xBC, name: transaction_begin, length: 6, like: unit_clear}
  - {type: 0xBD, name: transaction_end, length: 6, like: unit_clear}
  - type: 0x29
    name: delete
    length: 14
    like: unit_clear
    fields:
      order_id: {at: 6, as: u64}
  - type: 0x21
    name: add_long
    length: 34
    like: delete
    fields:
      side: {at: 14, as: char}
      quantity: {at: 15, as: u32}
      symbol: {at: 19, as: text6}
      price: {at: 25, as: u64, decimals: 4}
      flags: {at: 33, as: u8}
  - type: 0x22
    name: add_short
    length: 26
    like: delete
    fields:
      side: {at: 14, as: char}
      quantity: {at: 15, as: u16}
      symbol: {at: 17, as: text6}
      price: {at: 23, as: u16, decimals: 2}
      flags: {at: 25, as: u8}
  - type: 0x2F
    name: add_expanded
    length: 36
    like: delete
    fields:
      side: {at: 14, as: char}
      quantity: {at: 15, as: u32}
      symbol: {at: 19, as: text8}
      price: {at: 27, as: u64, decimals: 4}
      flags: {at: 35, as: u8}
  - type: 0x23
    name: executed
    length: 26
    like: delete
    fields:
      quantity: {at: 14, as: u32}
      execution_id: {at: 18, as: u64}
  - type: 0x24
    name: executed_at_price
    length: 38
    like: delete
    fields:
      quantity: {at: 14, as: u32}
      remaining: {at: 18, as: u32}
      execution_id: {at: 22, as: u64}
      price: {at: 30, as: u64, decimals: 4}
  - type: 0x25
    name: reduce_long
    length: 18
    like: delete
    fields:
      quantity: {at: 14, as: u32}
  - type: 0x26
    name: reduce_short
    length: 16
    like: delete
    fields:
      quantity: {at: 14, as: u16}
  - type: 0x27
    name: modify_long
    length: 27
    like: delete
    fields:
      quantity: {at: 14, as: u32}
      price: {at: 18, as: u64, decimals: 4}
      flags: {at: 26, as: u8}
  - type: 0x28
    name: modify_short
    length: 19
    like: delete
    fields:
      quantity: {at: 14, as: u16}
      price: {at: 16, as: u16, decimals: 2}
      flags: {at: 18, as: u8}
  - type: 0x2A
    name: trade_long
    length: 41
    like: delete
    fields:
      side: {at: 14, as: char}
      quantity: {at: 15, as: u32}
      symbol: {at: 19, as: text6}
      price: {at: 25, as: u64, decimals: 4}
      execution_id: {at: 33, as: u64}
  - type: 0x2B
    name: trade_short
    length: 33
    like: delete
    fields:
      side: {at: 14, as: char}
      quantity: {at: 15, as: u16}
      symbol: {at: 17, as: text6}
      price: {at: 23, as: u16, decimals: 2}
      execution_id: {at: 25, as: u64}
  - type: 0x30
    name: trade_expanded
    length: 43
    like: delete
    fields:
      side: {at: 14, as: char}
      quantity: {at: 15, as: u32}
      symbol: {at: 19, as: text8}
      price: {at: 27, as: u64, decimals: 4}
      execution_id: {at: 35, as: u64}
  - type: 0x2C
    name: trade_break
    length: 14
    like: unit_clear
    fields:
      execution_id: {at: 6, as: u64}
  - type: 0x31
    name: trading_status
    length: 15
    like: unit_clear
    fields:
      symbol: {at: 6, as: text8}
      status: {at: 14, as: char}
  - type: 0x95
    name: auction_update
    length: 47
    like: unit_clear
    fields:
      symbol: {at: 6, as: text8}
      auction_type: {at: 14, as: char}
      reference_price: {at: 15, as: u64, decimals: 4}
      buy_quantity: {at: 23, as: u32}
      sell_quantity: {at: 27, as: u32}
      indicative_price: {at: 31, as: u64, decimals: 4}
      auction_only_price: {at: 39, as: u64, decimals: 4}
  - type: 0x96
    name: auction_summary
    length: 27
    like: unit_clear
    fields:
      symbol: {at: 6, as: text8}
      auction_type: {at: 14, as: char}
      price: {at: 15, as: u64, decimals: 4}
      quantity: {at: 23, as: u32}
  - type: 0x01
    name: login
    length: 22
    fields:
      session: {at: 2, as: text4}
      user: {at: 6, as: text4}
      password: {at: 12, as: secret10}
  - type: 0x02
    name: login_reply
    length: 3
    fields:
      status: {at: 2, as: char}
  - type: 0x03
    name: gap_request
    length: 9
    fields:
      gap_unit: {at: 2, as: u8}
      gap_seq: {at: 3, as: u32}
      gap_count: {at: 7, as: u16}
  - type: 0x04
    name: gap_reply
    length: 10
    like: gap_request
    fields:
      status: {at: 9, as: char}
  - type: 0x80
    name: spin_available
    length: 6
    fields:
      spin_seq: {at: 2, as: u32}
  - {type: 0x81, name: spin_request, length: 6, like: spin_available}
  - type: 0x82
    name: spin_reply
    length: 11
    like: spin_available
    fields:
      order_count: {at: 6, as: u32}
      status: {at: 10, as: char}
  - {type: 0x83, name: spin_finished, length: 6, like: spin_available}
