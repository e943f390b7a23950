# Nasdaq TotalView-ITCH 5.0
version: 1
framing: moldudp64
timezone: America/New_York
packet:
  session: {at: 0, as: text10}
common:
  locate: {at: 1, as: u16}
  tracking: {at: 3, as: u16}
  time: {at: 5, as: u48, since: midnight}
messages:
  - type: S
    name: system_event
    length: 12
    fields:
      code: {at: 11, as: char}
  - type: R
    name: directory
    length: 39
    fields:
      symbol: {at: 11, as: text8}
      market_category: {at: 19, as: char}
      financial_status: {at: 20, as: char}
      round_lot: {at: 21, as: u32}
      round_lots_only: {at: 25, as: char}
      classification: {at: 26, as: char}
      sub_type: {at: 27, as: text2}
      authenticity: {at: 29, as: char}
      short_sale_threshold: {at: 30, as: char}
      ipo: {at: 31, as: char}
      luld_tier: {at: 32, as: char}
      etp: {at: 33, as: char}
      leverage: {at: 34, as: u32}
      inverse: {at: 38, as: char}
  - type: H
    name: trading_action
    length: 25
    fields:
      symbol: {at: 11, as: text8}
      state: {at: 19, as: char}
      reason: {at: 21, as: text4}
  - type: "Y"
    name: short_sale_test
    length: 20
    fields:
      symbol: {at: 11, as: text8}
      action: {at: 19, as: char}
  - type: L
    name: participant_position
    length: 26
    fields:
      mpid: {at: 11, as: text4}
      symbol: {at: 15, as: text8}
      primary: {at: 23, as: char}
      mode: {at: 24, as: char}
      state: {at: 25, as: char}
  - type: V
    name: circuit_breaker_levels
    length: 35
    fields:
      level_1: {at: 11, as: u64, decimals: 8}
      level_2: {at: 19, as: u64, decimals: 8}
      level_3: {at: 27, as: u64, decimals: 8}
  - type: W
    name: circuit_breaker_status
    length: 12
    fields:
      level: {at: 11, as: char}
  - type: K
    name: ipo_quoting
    length: 28
    fields:
      symbol: {at: 11, as: text8}
      release_time: {at: 19, as: u32, since: midnight, unit: s}
      qualifier: {at: 23, as: char}
      price: {at: 24, as: u32, decimals: 4}
  - type: J
    name: auction_collar
    length: 35
    fields:
      symbol: {at: 11, as: text8}
      reference_price: {at: 19, as: u32, decimals: 4}
      upper_collar: {at: 23, as: u32, decimals: 4}
      lower_collar: {at: 27, as: u32, decimals: 4}
      extension: {at: 31, as: u32}
  - type: h
    name: operational_halt
    length: 21
    fields:
      symbol: {at: 11, as: text8}
      market: {at: 19, as: char}
      action: {at: 20, as: char}
  - type: A
    name: add
    length: 36
    fields:
      order_ref: {at: 11, as: u64}
      side: {at: 19, as: char}
      quantity: {at: 20, as: u32}
      symbol: {at: 24, as: text8}
      price: {at: 32, as: u32, decimals: 4}
  - type: F
    name: add_attributed
    length: 40
    like: add
    fields:
      mpid: {at: 36, as: text4}
  - type: E
    name: executed
    length: 31
    fields:
      order_ref: {at: 11, as: u64}
      quantity: {at: 19, as: u32}
      match: {at: 23, as: u64}
  - type: C
    name: executed_at_price
    length: 36
    like: executed
    fields:
      printable: {at: 31, as: char}
      price: {at: 32, as: u32, decimals: 4}
  - type: X
    name: cancel
    length: 23
    fields:
      order_ref: {at: 11, as: u64}
      quantity: {at: 19, as: u32}
  - type: D
    name: delete
    length: 19
    fields:
      order_ref: {at: 11, as: u64}
  - type: U
    name: replace
    length: 35
    fields:
      order_ref: {at: 11, as: u64}
      new_order_ref: {at: 19, as: u64}
      quantity: {at: 27, as: u32}
      price: {at: 31, as: u32, decimals: 4}
  - type: P
    name: trade
    length: 44
    like: add
    fields:
      match: {at: 36, as: u64}
  - type: Q
    name: cross_trade
    length: 40
    fields:
      quantity: {at: 11, as: u64}
      symbol: {at: 19, as: text8}
      price: {at: 27, as: u32, decimals: 4}
      match: {at: 31, as: u64}
      cross_type: {at: 39, as: char}
  - type: B
    name: broken_trade
    length: 19
    fields:
      match: {at: 11, as: u64}
  - type: I
    name: imbalance
    length: 50
    fields:
      paired: {at: 11, as: u64}
      imbalance: {at: 19, as: u64}
      direction: {at: 27, as: char}
      symbol: {at: 28, as: text8}
      far_price: {at: 36, as: u32, decimals: 4}
      near_price: {at: 40, as: u32, decimals: 4}
      reference_price: {at: 44, as: u32, decimals: 4}
      cross_type: {at: 48, as: char}
      variation: {at: 49, as: char}
  - type: "N"
    name: retail_interest
    length: 20
    fields:
      symbol: {at: 11, as: text8}
      interest: {at: 19, as: char}
  - type: O
    name: direct_listing
    length: 48
    fields:
      symbol: {at: 11, as: text8}
      eligibility: {at: 19, as: char}
      min_price: {at: 20, as: u32, decimals: 4}
      max_price: {at: 24, as: u32, decimals: 4}
      near_price: {at: 28, as: u32, decimals: 4}
      near_time: {at: 32, as: u64}
      lower_collar: {at: 40, as: u32, decimals: 4}
      upper_collar: {at: 44, as: u32, decimals: 4}
