// A known-answer test, which a device must pass before any of its results is believed.

#include "logic.cl"
#include "functions/add.cl"
#include "functions/multiply.cl"
#include "functions/divide.cl"
#include "functions/EXP.cl"

// Each lane has three operands and four results. Tags must come through whole, and nothing may be fused. In fp64,
// division and roots must be correctly rounded, and subnormals kept: not every driver that offers it does that.
kernel void trial(global const val *in, int lanes, global val *out) {
    int lane = get_global_id(0);
    if (lane >= lanes) return;
    val a = xl_load(in[3 * lane]), b = xl_load(in[3 * lane + 1]), c = xl_load(in[3 * lane + 2]);
    real root = sqrt(xl_real(c));
#ifndef XL_SINGLE
    root += xl_real(a) * 0x1p-1000 * 0x1p-30 * 0x1p1000;
#endif
    out[4 * lane] = xl_store(fn_add(fn_multiply(a, b), fn_divide(c, a)));
    out[4 * lane + 1] = xl_store(fn_EXP(b));
    out[4 * lane + 2] = xl_is(16, a) == XL_TRUE ? a : in[3 * lane + 2];
    out[4 * lane + 3] = xl_store(xl_is_number(c) ? xl_number(root) : c);
}

// A known amount of typical work, to be timed.
kernel void pace(int lanes, int turns, global val *out) {
    int lane = get_global_id(0);
    if (lane >= lanes) return;
    val x = xl_number((real)lane / (real)lanes);
    for (int turn = 0; turn < turns; turn++) x = fn_EXP(fn_multiply(x, xl_number(-1)));
    out[lane] = x;
}
