// Lays out the result of `rank` as a Document, with a line for each candidate.
#pragma once

#include "render/view/document.hpp"
#include "report/ranking.hpp"

namespace kg::view {

// The ranking must outlive the document.
Document view_of(const Ranking& ranking);

}  // namespace kg::view
