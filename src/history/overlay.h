#pragma once

#include <memory>

#include "history/store.h"

namespace berth::history {

// Reads as `store` will once `pending`, which is small, has been added to it. Changes go to `store`.
std::unique_ptr<Store> overlay(std::unique_ptr<Store> store, std::unique_ptr<Store> pending);

}  // namespace berth::history
