# SoupBinTCP's own packets. A protocol that it carries extends this layout.
version: 1
framing: soupbintcp
messages:
  - type: soup.L
    name: login
    from: client
    length: 47
    fields:
      user: {at: 1, as: text6}
      password: {at: 7, as: secret10}
      session: {at: 17, as: text10}
      next_seq: {at: 27, as: digits20}
  - {type: soup.R, name: client_heartbeat, from: client, length: 1}
  - {type: soup.O, name: logout, from: client, length: 1}
  - type: soup.A
    name: login_accepted
    from: server
    length: 31
    fields:
      session: {at: 1, as: text10}
      next_seq: {at: 11, as: digits20}
  - type: soup.J
    name: login_rejected
    from: server
    length: 2
    fields:
      reason: {at: 1, as: char}
  - {type: soup.H, name: server_heartbeat, from: server, length: 1}
  - {type: soup.Z, name: end_of_session, from: server, length: 1}
  - {type: "soup.+", name: debug, length: 1}
