#include "report/text.hpp"

#include "report/render/formats.hpp"
#include "report/view/report_view.hpp"

namespace kg {

std::string render_text(const Report& report, const TextStyle& style) {
  return view::render_text(view::view_of(report), {style.colour});
}

}  // namespace kg
