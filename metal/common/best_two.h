// The two greatest of some unsigned keys. Both start at zero.
#pragma once

template <typename Key>
struct ArgredBestTwo {
  Key first;
  Key second;

  ARGRED_FN void take(Key key) ARGRED_THREAD {
    second = max(second, min(first, key));
    first = max(first, key);
  }
};
