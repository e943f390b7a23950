# Little-endian SBE behind the standard Simple Open Framing Header. The messages come from the stream's schema.
version: 1
framing: sofh
