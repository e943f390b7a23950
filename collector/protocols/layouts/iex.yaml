# IEX TOPS, DEEP and DEEP+
version: 1
framing: iextp
packet:
  feed: {at: 2, as: u16}
  channel: {at: 4, as: u32}
  session: {at: 8, as: u32}
  send_time: {at: 32, as: u64, since: 1970}
common:
  time: {at: 2, as: u64, since: 1970}
  symbol: {at: 10, as: text8}
messages:
  - type: S
    name: system_event
    length: 10
    fields:
      code: {at: 1, as: char}
  - type: D
    name: directory
    length: 31
    fields:
      flags: {at: 1, as: u8}
      round_lot: {at: 18, as: u32}
      previous_close: {at: 22, as: i64, decimals: 4}
      luld_tier: {at: 30, as: u8}
  - type: H
    name: trading_status
    length: 22
    fields:
      status: {at: 1, as: char}
      reason: {at: 18, as: text4}
  - type: O
    name: operational_halt
    length: 18
    fields:
      status: {at: 1, as: char}
  - type: I
    name: retail_interest
    length: 18
    fields:
      interest: {at: 1, as: char}
  - type: P
    name: short_sale_test
    length: 19
    fields:
      status: {at: 1, as: u8}
      detail: {at: 18, as: char}
  - type: E
    name: security_event
    length: 18
    fields:
      code: {at: 1, as: char}
  - type: Q
    name: quote
    length: 42
    fields:
      flags: {at: 1, as: u8}
      bid_quantity: {at: 18, as: u32}
      bid: {at: 22, as: i64, decimals: 4}
      ask: {at: 30, as: i64, decimals: 4}
      ask_quantity: {at: 38, as: u32}
  - type: "8"
    name: buy_level
    length: 30
    fields:
      flags: {at: 1, as: u8}
      quantity: {at: 18, as: u32}
      price: {at: 22, as: i64, decimals: 4}
  - {type: "5", name: sell_level, length: 30, like: buy_level}
  - type: T
    name: trade
    length: 38
    like: buy_level
    fields:
      trade_id: {at: 30, as: u64}
  - {type: B, name: trade_break, length: 38, like: trade}
  - type: X
    name: official_price
    length: 26
    fields:
      price_type: {at: 1, as: char}
      price: {at: 18, as: i64, decimals: 4}
  - type: A
    name: auction
    length: 80
    fields:
      auction_type: {at: 1, as: char}
      paired: {at: 18, as: u32}
      reference_price: {at: 22, as: i64, decimals: 4}
      indicative_price: {at: 30, as: i64, decimals: 4}
      imbalance: {at: 38, as: u32}
      side: {at: 42, as: char}
      extension: {at: 43, as: u8}
      scheduled_time: {at: 44, as: u32, since: 1970, unit: s}
      book_price: {at: 48, as: i64, decimals: 4}
      collar_reference: {at: 56, as: i64, decimals: 4}
      lower_collar: {at: 64, as: i64, decimals: 4}
      upper_collar: {at: 72, as: i64, decimals: 4}
  - type: a
    name: add
    length: 38
    fields:
      side: {at: 1, as: char}
      order_id: {at: 18, as: u64}
      quantity: {at: 26, as: u32}
      price: {at: 30, as: i64, decimals: 4}
  - type: M
    name: modify
    length: 38
    fields:
      flags: {at: 1, as: u8}
      order_id: {at: 18, as: u64}
      quantity: {at: 26, as: u32}
      price: {at: 30, as: i64, decimals: 4}
  - type: R
    name: delete
    length: 26
    fields:
      order_id: {at: 18, as: u64}
  - type: L
    name: executed
    length: 46
    like: modify
    fields:
      trade_id: {at: 38, as: u64}
  - {type: C, name: clear_book, length: 18}
