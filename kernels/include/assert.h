// <assert.h> and <cassert> for NVRTC, which has assert() built in.
#pragma once
