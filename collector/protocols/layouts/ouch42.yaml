# Nasdaq OUCH 4.2
version: 1
extends: soupbintcp
timezone: America/New_York
messages:
  - type: O
    name: enter
    from: client
    length: 49
    fields:
      token: {at: 1, as: text14}
      side: {at: 15, as: char}
      quantity: {at: 16, as: u32}
      symbol: {at: 20, as: text8}
      price: {at: 28, as: u32, decimals: 4}
      time_in_force: {at: 32, as: u32}
      firm: {at: 36, as: text4}
      display: {at: 40, as: char}
      capacity: {at: 41, as: char}
      iso: {at: 42, as: char}
      min_quantity: {at: 43, as: u32}
      cross_type: {at: 47, as: char}
      customer_type: {at: 48, as: char}
  - type: U
    name: replace
    from: client
    length: 47
    fields:
      old_token: {at: 1, as: text14}
      token: {at: 15, as: text14}
      quantity: {at: 29, as: u32}
      price: {at: 33, as: u32, decimals: 4}
      time_in_force: {at: 37, as: u32}
      display: {at: 41, as: char}
      iso: {at: 42, as: char}
      min_quantity: {at: 43, as: u32}
  - type: X
    name: cancel
    from: client
    length: 19
    fields:
      token: {at: 1, as: text14}
      quantity: {at: 15, as: u32}
  - type: M
    name: modify
    from: client
    length: 20
    fields:
      token: {at: 1, as: text14}
      side: {at: 15, as: char}
      quantity: {at: 16, as: u32}
  - type: S
    name: system_event
    from: server
    length: 10
    fields:
      time: {at: 1, as: u64, since: midnight}
      code: {at: 9, as: char}
  - type: P
    name: cancel_pending
    from: server
    length: 23
    fields:
      time: {at: 1, as: u64, since: midnight}
      token: {at: 9, as: text14}
  - {type: I, name: cancel_rejected, from: server, length: 23, like: cancel_pending}
  - type: A
    name: accepted
    from: server
    length: 66
    like: cancel_pending
    fields:
      side: {at: 23, as: char}
      quantity: {at: 24, as: u32}
      symbol: {at: 28, as: text8}
      price: {at: 36, as: u32, decimals: 4}
      time_in_force: {at: 40, as: u32}
      firm: {at: 44, as: text4}
      display: {at: 48, as: char}
      order_ref: {at: 49, as: u64}
      capacity: {at: 57, as: char}
      iso: {at: 58, as: char}
      min_quantity: {at: 59, as: u32}
      cross_type: {at: 63, as: char}
      state: {at: 64, as: char}
      bbo_weight: {at: 65, as: char}
  - type: U
    name: replaced
    from: server
    length: 80
    like: accepted
    fields:
      old_token: {at: 65, as: text14}
      bbo_weight: {at: 79, as: char}
  - type: C
    name: cancelled
    from: server
    length: 28
    like: cancel_pending
    fields:
      quantity: {at: 23, as: u32}
      reason: {at: 27, as: char}
  - type: D
    name: self_match_cancelled
    from: server
    length: 37
    like: cancelled
    fields:
      prevented: {at: 28, as: u32}
      price: {at: 32, as: u32, decimals: 4}
      liquidity: {at: 36, as: char}
  - type: E
    name: executed
    from: server
    length: 40
    like: cancel_pending
    fields:
      quantity: {at: 23, as: u32}
      price: {at: 27, as: u32, decimals: 4}
      liquidity: {at: 31, as: char}
      match: {at: 32, as: u64}
  - type: G
    name: executed_with_reference
    from: server
    length: 45
    like: executed
    fields:
      reference_price: {at: 40, as: u32, decimals: 4}
      reference_kind: {at: 44, as: char}
  - type: F
    name: corrected
    from: server
    length: 41
    like: executed
    fields:
      reason: {at: 40, as: char}
  - type: B
    name: broken
    from: server
    length: 32
    like: cancel_pending
    fields:
      match: {at: 23, as: u64}
      reason: {at: 31, as: char}
  - type: J
    name: rejected
    from: server
    length: 24
    like: cancel_pending
    fields:
      reason: {at: 23, as: char}
  - type: T
    name: priority_update
    from: server
    length: 36
    like: cancel_pending
    fields:
      price: {at: 23, as: u32, decimals: 4}
      display: {at: 27, as: char}
      order_ref: {at: 28, as: u64}
  - type: M
    name: modified
    from: server
    length: 28
    like: cancel_pending
    fields:
      side: {at: 23, as: char}
      quantity: {at: 24, as: u32}
orders:
  ignores_repeats: true
  fields: {id: token, previous_id: old_token, venue_id: order_ref, symbol: symbol, side: side, reason: reason, seq: seq,
           time: time}
  messages:
    - {type: soup.L, role: login, fields: {sender: user}}
    - {type: O, role: new, fields: {quantity: quantity, price: price}}
    - {type: U, where: {from: client}, role: replace, fields: {quantity: quantity, price: price}}
    - {type: X, role: cancel, fields: {quantity: quantity}}
    - {type: M, where: {from: client}, role: cancel, fields: {quantity: quantity}} # it can only reduce
    - {type: [A, U], where: {state: D}, role: cancelled}
    - {type: A, role: accepted, fields: {quantity: quantity, price: price}}
    - {type: U, role: replaced, fields: {remaining: quantity, price: price}}
    - {type: M, role: restated, fields: {remaining: quantity}}
    - {type: [E, G], role: fill, fields: {execution_id: match, fill_quantity: quantity, fill_price: price}}
    - {type: B, role: bust, fields: {previous_execution_id: match}}
    - {type: F, role: correction, fields: {previous_execution_id: match, fill_quantity: quantity, fill_price: price}}
    - {type: C, where: {reason: T}, role: expired, fields: {decrement: quantity}}
    - {type: [C, D], role: cancelled, fields: {decrement: quantity}}
    - {type: J, role: rejected}
    - {type: I, role: cancel_rejected}
    - {type: P, role: pending}
    - {type: T, role: status}
