// A known-answer test, which a device must pass before any of its results is believed.

#include "logic.cl"
#include "functions/add.cl"
#include "functions/multiply.cl"
#include "functions/divide.cl"
#include "functions/EXP.cl"

// Each lane has three operands and three results. Tags must come through whole, and nothing may be fused.
kernel void trial(global const val *in, int lanes, global val *out) {
    int lane = get_global_id(0);
    if (lane >= lanes) return;
    val a = xl_load(in[3 * lane]), b = xl_load(in[3 * lane + 1]), c = xl_load(in[3 * lane + 2]);
    out[3 * lane] = xl_store(fn_add(fn_multiply(a, b), fn_divide(c, a)));
    out[3 * lane + 1] = xl_store(fn_EXP(b));
    out[3 * lane + 2] = xl_is(16, a) == XL_TRUE ? a : in[3 * lane + 2];
}

// A known amount of typical work, to be timed.
kernel void pace(int lanes, int turns, global val *out) {
    int lane = get_global_id(0);
    if (lane >= lanes) return;
    val x = xl_number((real)lane / (real)lanes);
    for (int turn = 0; turn < turns; turn++) x = fn_EXP(fn_multiply(x, xl_number(-1)));
    out[lane] = x;
}
