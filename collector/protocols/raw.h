/* Any traffic: each IP packet is one message, whose ID is a hash of the bytes that no switch or router changes. */
#pragma once

#include "collector/protocols/codec.h"

struct codec *raw_codec_open(void);
