// From a natural exponent to one in base 2, in which the hardware's exponential works.
#pragma once

#define ARGRED_LOG2_E 1.44269504088896341f
