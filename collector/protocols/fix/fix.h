/* FIX tag=value, from 4.0 to FIXT 1.1. */
#pragma once

#include "collector/protocols/codec.h"

struct codec *fix_codec_open(void);
