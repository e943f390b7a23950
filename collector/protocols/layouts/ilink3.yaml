# CME iLink 3: enough to time orders and mask logons. A stream's schema replaces these messages.
version: 1
framing: ilink3
messages:
  - type: 514
    name: new_order
    fields:
      ClOrdID: {at: 49, as: text20}
      OrderRequestID: {at: 77, as: u64}
      SendingTimeEpoch: {at: 85, as: u64, since: 1970}
  - type: 515
    name: replace
    fields:
      ClOrdID: {at: 49, as: text20}
      OrderRequestID: {at: 93, as: u64}
      SendingTimeEpoch: {at: 101, as: u64, since: 1970}
      OrderID: {at: 77, as: u64}
  - type: 516
    name: cancel
    fields:
      ClOrdID: {at: 49, as: text20}
      OrderRequestID: {at: 69, as: u64}
      SendingTimeEpoch: {at: 77, as: u64, since: 1970}
      OrderID: {at: 8, as: u64}
  - type: 522
    name: accepted
    fields:
      ClOrdID: {at: 80, as: text20}
      OrderRequestID: {at: 148, as: u64}
      SendingTimeEpoch: {at: 140, as: u64, since: 1970}
      OrderID: {at: 108, as: u64}
  - {type: 531, name: modified, like: accepted}
  - {type: 534, name: cancelled, like: accepted}
  - {type: 524, name: eliminated, like: accepted}
  - type: 523
    name: rejected
    fields:
      ClOrdID: {at: 336, as: text20}
      OrderRequestID: {at: 404, as: u64}
      SendingTimeEpoch: {at: 396, as: u64, since: 1970}
      OrderID: {at: 364, as: u64}
  - type: 535
    name: cancel_rejected
    like: rejected
    fields:
      OrderRequestID: {at: 388, as: u64}
      SendingTimeEpoch: {at: 380, as: u64, since: 1970}
  - {type: 536, name: replace_rejected, like: cancel_rejected}
  - type: 525
    name: fill
    fields:
      ClOrdID: {at: 80, as: text20}
      OrderRequestID: {at: 156, as: u64}
      SendingTimeEpoch: {at: 148, as: u64, since: 1970}
      OrderID: {at: 116, as: u64}
  - type: 500
    name: negotiate
    fields:
      HMACSignature: {at: 8, as: secret32}
  - {type: 503, name: establish, like: negotiate}
  - type: 501
    name: negotiation_response
    fields:
      SecretKeySecureIDExpiration: {at: 24, as: secret2}
