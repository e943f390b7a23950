# CME iLink 3: enough to follow orders and mask logons. A stream's schema replaces these messages.
version: 1
framing: ilink3
messages:
  - type: 514
    name: new_order
    fields:
      Price: {at: 8, as: i64, decimals: 9}
      OrderQty: {at: 16, as: u32}
      SecurityID: {at: 20, as: i32}
      Side: {at: 24, as: u8}
      SeqNum: {at: 25, as: u32}
      ClOrdID: {at: 49, as: text20}
      OrderRequestID: {at: 77, as: u64}
      SendingTimeEpoch: {at: 85, as: u64, since: 1970}
  - type: 515
    name: replace
    like: new_order
    fields:
      OrderID: {at: 77, as: u64}
      OrderRequestID: {at: 93, as: u64}
      SendingTimeEpoch: {at: 101, as: u64, since: 1970}
  - type: 516
    name: cancel
    fields:
      OrderID: {at: 8, as: u64}
      SeqNum: {at: 25, as: u32}
      ClOrdID: {at: 49, as: text20}
      OrderRequestID: {at: 69, as: u64}
      SendingTimeEpoch: {at: 77, as: u64, since: 1970}
      SecurityID: {at: 90, as: i32}
      Side: {at: 94, as: u8}
  - type: 521
    name: business_reject
    fields:
      SeqNum: {at: 8, as: u32}
      Text: {at: 20, as: text256}
      SendingTimeEpoch: {at: 304, as: u64, since: 1970}
      RefSeqNum: {at: 325, as: u32}
  - type: 522
    name: accepted
    fields:
      SeqNum: {at: 8, as: u32}
      ExecID: {at: 20, as: text40}
      ClOrdID: {at: 80, as: text20}
      OrderID: {at: 108, as: u64}
      Price: {at: 116, as: i64, decimals: 9}
      SendingTimeEpoch: {at: 140, as: u64, since: 1970}
      OrderRequestID: {at: 148, as: u64}
      SecurityID: {at: 177, as: i32}
      OrderQty: {at: 181, as: u32}
      Side: {at: 198, as: u8}
  - type: 531
    name: modified
    like: accepted
    fields:
      CumQty: {at: 185, as: u32}
      LeavesQty: {at: 189, as: u32}
      Side: {at: 206, as: u8}
  - type: 534
    name: cancelled
    like: accepted
    fields:
      CumQty: {at: 185, as: u32}
      Side: {at: 202, as: u8}
  - type: 524
    name: eliminated
    like: accepted
    fields:
      CumQty: {at: 181, as: u32}
      OrderQty: {at: 185, as: u32}
      Side: {at: 200, as: u8}
  - type: 523
    name: rejected
    fields:
      SeqNum: {at: 8, as: u32}
      Text: {at: 20, as: text256}
      ExecID: {at: 276, as: text40}
      ClOrdID: {at: 336, as: text20}
      OrderID: {at: 364, as: u64}
      Price: {at: 372, as: i64, decimals: 9}
      SendingTimeEpoch: {at: 396, as: u64, since: 1970}
      OrderRequestID: {at: 404, as: u64}
      SecurityID: {at: 433, as: i32}
      OrderQty: {at: 437, as: u32}
      Side: {at: 456, as: u8}
  - type: 535
    name: cancel_rejected
    fields:
      SeqNum: {at: 8, as: u32}
      Text: {at: 20, as: text256}
      ExecID: {at: 276, as: text40}
      ClOrdID: {at: 336, as: text20}
      OrderID: {at: 364, as: u64}
      SendingTimeEpoch: {at: 380, as: u64, since: 1970}
      OrderRequestID: {at: 388, as: u64}
  - {type: 536, name: replace_rejected, like: cancel_rejected}
  - type: 525
    name: fill
    fields:
      SeqNum: {at: 8, as: u32}
      ExecID: {at: 20, as: text40}
      ClOrdID: {at: 80, as: text20}
      LastPx: {at: 108, as: i64, decimals: 9}
      OrderID: {at: 116, as: u64}
      Price: {at: 124, as: i64, decimals: 9}
      SendingTimeEpoch: {at: 148, as: u64, since: 1970}
      OrderRequestID: {at: 156, as: u64}
      SecExecID: {at: 164, as: u64}
      SecurityID: {at: 193, as: i32}
      OrderQty: {at: 197, as: u32}
      LastQty: {at: 201, as: u32}
      CumQty: {at: 205, as: u32}
      LeavesQty: {at: 221, as: u32}
      Side: {at: 231, as: u8}
  - type: 526
    name: spread_fill
    like: fill
    fields:
      LeavesQty: {at: 217, as: u32}
      Side: {at: 227, as: u8}
  - type: 548
    name: fill_amended
    fields:
      SeqNum: {at: 8, as: u32}
      ExecID: {at: 20, as: text40}
      ClOrdID: {at: 80, as: text20}
      LastPx: {at: 108, as: i64, decimals: 9}
      OrderID: {at: 116, as: u64}
      SendingTimeEpoch: {at: 132, as: u64, since: 1970}
      SecExecID: {at: 140, as: u64}
      OrigSecondaryExecutionID: {at: 148, as: u64}
      SecurityID: {at: 161, as: i32}
      LastQty: {at: 165, as: u32}
      ExecType: {at: 180, as: char}
      Side: {at: 181, as: u8}
  - type: 549
    name: spread_fill_amended
    like: fill_amended
    fields:
      LastQty: {at: 169, as: u32}
      ExecType: {at: 184, as: char}
      Side: {at: 186, as: u8}
  - type: 500
    name: negotiate
    fields:
      HMACSignature: {at: 8, as: secret32}
  - type: 503
    name: establish
    like: negotiate
    fields:
      NextSeqNo: {at: 126, as: u32}
      Session: {at: 130, as: text3}
      Firm: {at: 133, as: text5}
  - type: 501
    name: negotiation_response
    fields:
      SecretKeySecureIDExpiration: {at: 24, as: secret2}
orders:
  by_venue_id: true
  fields: {id: ClOrdID, venue_id: OrderID, execution_id: ExecID, symbol: SecurityID, side: Side, quantity: OrderQty,
           price: Price, fill_quantity: LastQty, fill_price: LastPx, filled: CumQty, remaining: LeavesQty,
           previous_execution_id: [OrigSecondaryExecutionID, SecExecID], reason: Text, seq: SeqNum,
           rejected_seq: RefSeqNum}
  messages:
    - {type: 503, role: login, fields: {sender: Firm, sub_id: Session, seq: NextSeqNo}}
    - {type: 514, role: new}
    - {type: 515, role: replace}
    - {type: 516, role: cancel}
    - {type: 522, role: accepted}
    - {type: 531, role: replaced}
    - {type: [525, 526], role: fill, fields: {execution_id: SecExecID}}
    - {type: [548, 549], where: {ExecType: H}, role: bust}
    - {type: [548, 549], role: correction}
    - {type: 534, role: cancelled}
    - {type: 524, role: expired}
    - {type: 523, role: rejected}
    - {type: 536, role: replace_rejected}
    - {type: 535, role: cancel_rejected}
    - {type: 521, role: session_reject}
