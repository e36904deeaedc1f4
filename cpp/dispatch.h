// Chooses the kernels for this CPU.
#pragma once

#include <vector>

#include "kernels.h"

namespace leakwise {

struct InstructionSet {
  const char* name;
  const Kernels* kernels;
};

/// Those that run on this CPU, best first.
std::vector<InstructionSet> usable_instruction_sets();

}  // namespace leakwise
