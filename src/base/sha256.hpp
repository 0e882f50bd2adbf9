// Computes SHA-256 digests with OpenSSL, and gives them in hexadecimal.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/files.hpp"

struct evp_md_ctx_st;

namespace kg {

class Sha256 {
 public:
  Sha256();
  void add(const void* data, size_t bytes);
  std::string hex();  // ends the digest

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256(std::string_view bytes);
std::string sha256_of_file(const Path& path);

}  // namespace kg
