#pragma once

#include "twinrail/process.hpp"
#include "twinrail/run.hpp"
#include "twinrail/version.hpp"
