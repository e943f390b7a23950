# CME MDP 3.0. The messages come from the stream's schema.
version: 1
framing: mdp3
packet:
  send_time: {at: 4, as: u64, since: 1970}
