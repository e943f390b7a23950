# Nasdaq OUCH 5.0. The optional appendages are passed over.
version: 1
extends: soupbintcp
timezone: America/New_York
messages:
  - type: O
    name: enter
    from: client
    length: 47
    fields:
      user_ref: {at: 1, as: u32}
      side: {at: 5, as: char}
      quantity: {at: 6, as: u32}
      symbol: {at: 10, as: text8}
      price: {at: 18, as: u64, decimals: 4}
      time_in_force: {at: 26, as: char}
      display: {at: 27, as: char}
      capacity: {at: 28, as: char}
      iso: {at: 29, as: char}
      cross_type: {at: 30, as: char}
      cl_ord_id: {at: 31, as: text14}
  - type: U
    name: replace
    from: client
    length: 40
    fields:
      old_user_ref: {at: 1, as: u32}
      user_ref: {at: 5, as: u32}
      quantity: {at: 9, as: u32}
      price: {at: 13, as: u64, decimals: 4}
      time_in_force: {at: 21, as: char}
      display: {at: 22, as: char}
      iso: {at: 23, as: char}
      cl_ord_id: {at: 24, as: text14}
  - type: X
    name: cancel
    from: client
    length: 9
    fields:
      user_ref: {at: 1, as: u32}
      quantity: {at: 5, as: u32}
  - type: M
    name: modify
    from: client
    length: 10
    fields:
      user_ref: {at: 1, as: u32}
      side: {at: 5, as: char}
      quantity: {at: 6, as: u32}
  - {type: Q, name: account_query, from: client, length: 1}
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
    length: 13
    fields:
      time: {at: 1, as: u64, since: midnight}
      user_ref: {at: 9, as: u32}
  - {type: I, name: cancel_rejected, from: server, length: 13, like: cancel_pending}
  - type: A
    name: accepted
    from: server
    length: 64
    like: cancel_pending
    fields:
      side: {at: 13, as: char}
      quantity: {at: 14, as: u32}
      symbol: {at: 18, as: text8}
      price: {at: 26, as: u64, decimals: 4}
      time_in_force: {at: 34, as: char}
      display: {at: 35, as: char}
      order_ref: {at: 36, as: u64}
      capacity: {at: 44, as: char}
      iso: {at: 45, as: char}
      cross_type: {at: 46, as: char}
      state: {at: 47, as: char}
      cl_ord_id: {at: 48, as: text14}
  - type: U
    name: replaced
    from: server
    length: 68
    fields:
      time: {at: 1, as: u64, since: midnight}
      old_user_ref: {at: 9, as: u32}
      user_ref: {at: 13, as: u32}
      side: {at: 17, as: char}
      quantity: {at: 18, as: u32}
      symbol: {at: 22, as: text8}
      price: {at: 30, as: u64, decimals: 4}
      time_in_force: {at: 38, as: char}
      display: {at: 39, as: char}
      order_ref: {at: 40, as: u64}
      capacity: {at: 48, as: char}
      iso: {at: 49, as: char}
      cross_type: {at: 50, as: char}
      state: {at: 51, as: char}
      cl_ord_id: {at: 52, as: text14}
  - type: C
    name: cancelled
    from: server
    length: 18
    like: cancel_pending
    fields:
      quantity: {at: 13, as: u32}
      reason: {at: 17, as: char}
  - type: D
    name: self_match_cancelled
    from: server
    length: 31
    like: cancelled
    fields:
      prevented: {at: 18, as: u32}
      price: {at: 22, as: u64, decimals: 4}
      liquidity: {at: 30, as: char}
  - type: E
    name: executed
    from: server
    length: 36
    like: cancel_pending
    fields:
      quantity: {at: 13, as: u32}
      price: {at: 17, as: u64, decimals: 4}
      liquidity: {at: 25, as: char}
      match: {at: 26, as: u64}
  - type: B
    name: broken
    from: server
    length: 36
    like: cancel_pending
    fields:
      match: {at: 13, as: u64}
      reason: {at: 21, as: char}
      cl_ord_id: {at: 22, as: text14}
  - type: J
    name: rejected
    from: server
    length: 29
    like: cancel_pending
    fields:
      reason: {at: 13, as: u16}
      cl_ord_id: {at: 15, as: text14}
  - type: T
    name: priority_update
    from: server
    length: 30
    like: cancel_pending
    fields:
      price: {at: 13, as: u64, decimals: 4}
      display: {at: 21, as: char}
      order_ref: {at: 22, as: u64}
  - type: M
    name: modified
    from: server
    length: 18
    like: cancel_pending
    fields:
      side: {at: 13, as: char}
      quantity: {at: 14, as: u32}
  - type: R
    name: restated
    from: server
    length: 16
    like: cancel_pending
    fields:
      reason: {at: 13, as: char}
  - type: Q
    name: account_query_reply
    from: server
    length: 13
    fields:
      time: {at: 1, as: u64, since: midnight}
      next_user_ref: {at: 9, as: u32}
orders:
  ignores_repeats: true
  fields: {id: user_ref, previous_id: old_user_ref, venue_id: order_ref, symbol: symbol, side: side, reason: reason, seq: seq,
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
    - {type: E, role: fill, fields: {execution_id: match, fill_quantity: quantity, fill_price: price}}
    - {type: B, role: bust, fields: {previous_execution_id: match}}
    - {type: C, where: {reason: T}, role: expired, fields: {decrement: quantity}}
    - {type: [C, D], role: cancelled, fields: {decrement: quantity}}
    - {type: J, role: rejected}
    - {type: I, role: cancel_rejected}
    - {type: P, role: pending}
    - {type: [T, R], role: status}
