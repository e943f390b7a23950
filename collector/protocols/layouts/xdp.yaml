# NYSE XDP and Pillar. Prices are whole numbers, scaled as the symbol mapping says.
version: 1
framing: xdp
packet:
  delivery: {at: 2, as: u8}
  send_time: {at: 8, as: timespec, since: 1970}
messages:
  - type: 1
    name: sequence_reset
    length: 14
    fields:
      time: {at: 4, as: timespec, since: 1970}
      product: {at: 12, as: u8}
      channel: {at: 13, as: u8}
  - type: 2
    name: time_reference
    length: 16
    fields:
      partition: {at: 4, as: u32}
      symbol_seq: {at: 8, as: u32}
      seconds: {at: 12, as: u32, since: 1970, unit: s}
  - type: 3
    name: symbol_mapping
    length: 25
    fields:
      symbol_index: {at: 4, as: u32}
      symbol: {at: 8, as: text11}
      price_scale: {at: 24, as: u8}
  - type: 32
    name: symbol_clear
    length: 16
    fields:
      time: {at: 4, as: timespec, since: 1970}
      symbol_index: {at: 12, as: u32}
  - type: 105
    name: imbalance
    length: 20
    like: symbol_clear
    fields:
      symbol_seq: {at: 16, as: u32}
  - type: 34
    name: security_status
    length: 21
    like: imbalance
    fields:
      status: {at: 20, as: char}
  - {type: 223, name: stock_summary, length: 16, like: symbol_clear}
  - type: 102
    name: delete
    length: 24
    fields:
      time_offset: {at: 4, as: u32}
      symbol_index: {at: 8, as: u32}
      symbol_seq: {at: 12, as: u32}
      order_id: {at: 16, as: u64}
  - type: 101
    name: modify
    length: 32
    like: delete
    fields:
      price: {at: 24, as: u32}
      quantity: {at: 28, as: u32}
  - type: 100
    name: add
    length: 33
    like: modify
    fields:
      side: {at: 32, as: char}
  - type: 103
    name: executed
    length: 36
    like: delete
    fields:
      trade_id: {at: 24, as: u32}
      price: {at: 28, as: u32}
      quantity: {at: 32, as: u32}
  - type: 104
    name: replace
    length: 40
    like: delete
    fields:
      new_order_id: {at: 24, as: u64}
      price: {at: 32, as: u32}
      quantity: {at: 36, as: u32}
  - type: 110
    name: hidden_trade
    length: 28
    fields:
      time_offset: {at: 4, as: u32}
      symbol_index: {at: 8, as: u32}
      symbol_seq: {at: 12, as: u32}
      trade_id: {at: 16, as: u32}
      price: {at: 20, as: u32}
      quantity: {at: 24, as: u32}
  - type: 111
    name: cross_trade
    length: 28
    fields:
      time_offset: {at: 4, as: u32}
      symbol_index: {at: 8, as: u32}
      symbol_seq: {at: 12, as: u32}
      cross_id: {at: 16, as: u32}
      price: {at: 20, as: u32}
      quantity: {at: 24, as: u32}
  - type: 112
    name: trade_cancel
    length: 20
    fields:
      time_offset: {at: 4, as: u32}
      symbol_index: {at: 8, as: u32}
      symbol_seq: {at: 12, as: u32}
      trade_id: {at: 16, as: u32}
  - type: 113
    name: cross_correction
    length: 24
    fields:
      time_offset: {at: 4, as: u32}
      symbol_index: {at: 8, as: u32}
      symbol_seq: {at: 12, as: u32}
      cross_id: {at: 16, as: u32}
      quantity: {at: 20, as: u32}
  - type: 114
    name: retail_interest
    length: 17
    fields:
      time_offset: {at: 4, as: u32}
      symbol_index: {at: 8, as: u32}
      symbol_seq: {at: 12, as: u32}
      interest: {at: 16, as: char}
  - type: 106
    name: add_refresh
    length: 37
    like: imbalance
    fields:
      order_id: {at: 20, as: u64}
      price: {at: 28, as: u32}
      quantity: {at: 32, as: u32}
      side: {at: 36, as: char}
