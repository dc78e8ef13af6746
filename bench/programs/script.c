// A thermostat whose rules are JavaScript, on the Duktape interpreter.
#include <stdio.h>

#include "duktape.h"

static const char RULES[] =
    "var plan = JSON.parse('{\"06:30\":20.5,\"09:00\":17,\"17:15\":21,\"22:45\":16}');"
    "Object.keys(plan).sort().reverse().forEach(function (time) {"
    "  var parts = /^(\\d\\d):(\\d\\d)$/.exec(time), minute = parts[1] * 60 + +parts[2];"
    "  var error = plan[time] - sensor(minute);"
    "  try {"
    "    if (Math.abs(error) > 3) throw new RangeError('off by ' + error.toFixed(1));"
    "    report(time + ' valve ' + Math.round(100 / (1 + Math.exp(-error))) + '%');"
    "  } catch (fault) { report(time + ' ' + fault); }"
    "});";

static duk_ret_t sensor(duk_context *engine) {
  duk_push_number(engine, 15 + duk_require_int(engine, 0) % 70 / 10.0);
  return 1;
}

static duk_ret_t report(duk_context *engine) {
  puts(duk_to_string(engine, 0));
  return 0;
}

int main(void) {
  static const duk_function_list_entry natives[] = {
      {"sensor", sensor, 1}, {"report", report, 1}, {NULL, NULL, 0}};
  duk_context *engine = duk_create_heap_default();
  duk_push_global_object(engine);
  duk_put_function_list(engine, -1, natives);
  int status = duk_peval_string_noresult(engine, RULES);
  duk_destroy_heap(engine);
  return status;
}
