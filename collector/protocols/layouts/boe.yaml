# Cboe BOE v2. Of the optional fields that bitfields announce, it has those that say what an order is for.
version: 1
framing: boe
common:
  unit: {at: 5, as: u8}
messages:
  - type: 0x37
    name: login
    length: 28
    fields:
      session: {at: 10, as: text4}
      user: {at: 14, as: text4}
      password: {at: 18, as: secret10}
  - {type: 0x02, name: logout, length: 10}
  - {type: 0x03, name: client_heartbeat, length: 10}
  - type: 0x38
    name: new_order
    length: 35
    fields:
      cl_ord_id: {at: 10, as: text20}
      side: {at: 30, as: char}
      quantity: {at: 31, as: u32}
      price: {at: 35, as: i64, decimals: 4, after_optional: [4, 4]}
      symbol: {at: 35, as: text8, after_optional: [4, 4, 8, 1, 1, 1, 4, 4]}
  - type: 0x39
    name: cancel
    length: 30
    fields:
      cl_ord_id: {at: 10, as: text20}
  - type: 0x3A
    name: modify
    length: 50
    fields:
      cl_ord_id: {at: 10, as: text20}
      old_cl_ord_id: {at: 30, as: text20}
      quantity: {at: 50, as: u32, after_optional: [4, 4]}
      price: {at: 50, as: i64, decimals: 4, after_optional: [4, 4, 4]}
  - type: 0x24
    name: login_reply
    length: 11
    fields:
      status: {at: 10, as: char}
  - type: 0x08
    name: logged_out
    length: 11
    fields:
      reason: {at: 10, as: char}
  - {type: 0x09, name: server_heartbeat, length: 10}
  - {type: 0x13, name: replay_complete, length: 10}
  - type: 0x2C
    name: fill
    length: 62
    fields:
      time: {at: 10, as: u64, since: 1970}
      cl_ord_id: {at: 18, as: text20}
      execution_id: {at: 38, as: u64}
      quantity: {at: 46, as: u32}
      price: {at: 50, as: i64, decimals: 4}
      remaining: {at: 58, as: u32}
  - type: 0x25
    name: accepted
    length: 46
    fields:
      time: {at: 10, as: u64, since: 1970}
      cl_ord_id: {at: 18, as: text20}
      order_id: {at: 38, as: u64}
  - {type: 0x27, name: modified, length: 46, like: accepted}
  - {type: 0x28, name: restated, length: 46, like: accepted}
  - type: 0x26
    name: rejected
    length: 39
    fields:
      time: {at: 10, as: u64, since: 1970}
      cl_ord_id: {at: 18, as: text20}
      reason: {at: 38, as: char}
  - {type: 0x29, name: modify_rejected, length: 39, like: rejected}
  - {type: 0x2A, name: cancelled, length: 39, like: rejected}
  - {type: 0x2B, name: cancel_rejected, length: 39, like: rejected}
  - type: 0x2D
    name: fill_amended
    length: 84
    fields:
      time: {at: 10, as: u64, since: 1970}
      cl_ord_id: {at: 18, as: text20}
      order_id: {at: 38, as: u64}
      old_execution_id: {at: 46, as: u64}
      quantity: {at: 64, as: u32}
      old_price: {at: 68, as: i64, decimals: 4}
      price: {at: 76, as: i64, decimals: 4}
orders:
  fields: {id: cl_ord_id, previous_id: old_cl_ord_id, venue_id: order_id, symbol: symbol, side: side, reason: reason,
           seq: seq, time: time}
  messages:
    - {type: 0x37, role: login, fields: {sender: user, sub_id: session}}
    - {type: 0x38, role: new, fields: {quantity: quantity, price: price}}
    - {type: 0x3A, role: replace, fields: {quantity: quantity, price: price}}
    - {type: 0x39, role: cancel}
    - {type: 0x25, role: accepted}
    - {type: 0x27, role: replaced}
    - {type: 0x28, role: restated}
    - type: 0x2C
      role: fill
      fields: {execution_id: execution_id, fill_quantity: quantity, fill_price: price, remaining: remaining}
    - type: 0x2D
      where: {price: "0.0000"}
      role: bust
      fields: {previous_execution_id: old_execution_id, fill_quantity: quantity}
    - {type: 0x2D, role: correction, fields: {previous_execution_id: old_execution_id, fill_price: price}}
    - {type: 0x2A, where: {reason: X}, role: expired}
    - {type: 0x2A, role: cancelled}
    - {type: 0x26, role: rejected}
    - {type: 0x29, role: replace_rejected}
    - {type: 0x2B, role: cancel_rejected}
