// The reals and codes of the IR without fp64: decisions, and the way to and from cells. `f64/number.cl` has the same
// functions for fp64.
//
// A comparison that is too close to call gives XL_UNSURE, and whatever depends on that is unsure or unknown in turn. So
// a lane is left to the CPU only if the doubt reaches a result.

#include "value.cl"
#include "elementary.cl"

typedef xl_ball xl_num;

#define XL_UNSURE (-1)
#define xl_is_unsure(code) ((code) < 0)

// XL_LESS, XL_EQUAL, XL_GREATER, none of them for a NaN, or XL_UNSURE. Numbers within `tolerance` count as too close to
// call.
XL_OPERATION int xl_order_of(xl_ball a, xl_ball b, float tolerance) {
    float lows = a.low - b.low, gap = (a.high - b.high) + lows, carried = a.radius + b.radius;
    if (fabs(gap) > xl_mad(fabs(lows), 2 * XL_UNIT, (carried + tolerance) * XL_MARGIN)) return gap < 0 ? XL_LESS : XL_GREATER;
    if (xl_are_same(a, b) || (carried == 0 && a.high == b.high && a.low == b.low)) return XL_EQUAL;
    return (isnan(a.high) && a.radius == 0) || (isnan(b.high) && b.radius == 0) ? 0 : XL_UNSURE;
}

int xl_accepts(int order, int accepted) { return xl_is_unsure(order) ? XL_UNSURE : (order & accepted) != 0; }
int xl_less(xl_ball a, xl_ball b) { return xl_accepts(xl_order_of(a, b, 0), XL_LESS); }
int xl_at_most(xl_ball a, xl_ball b) { return xl_accepts(xl_order_of(a, b, 0), XL_LESS | XL_EQUAL); }
int xl_equal(xl_ball a, xl_ball b) { return xl_accepts(xl_order_of(a, b, 0), XL_EQUAL); }

// The twin of `compare_numbers`, which is sure only of numbers that are the same, or differ within 15 digits.
int xl_holds(xl_ball a, xl_ball b, int accepted) { return xl_accepts(xl_order_of(a, b, fabs(a.high) * XL_NEAR), accepted); }

int xl_is_code(int code, int wanted) { return xl_is_unsure(code) ? XL_UNSURE : code == wanted; }
int xl_select_code(int test, int yes, int no) { return test > 0 ? yes : test == 0 || yes == no ? no : XL_UNSURE; }

xl_ball xl_select(int test, xl_ball yes, xl_ball no) {
    xl_ball chosen = test > 0 ? yes : no;
    if (xl_is_unsure(test) && !xl_are_same(yes, no)) chosen.radius = INFINITY;
    return chosen;
}

// `b` if its order against `a` is `wanted`, and otherwise `a`. If that is unsure, the result's radius covers both.
XL_OPERATION xl_ball xl_extreme(xl_ball a, xl_ball b, int wanted) {
    int order = xl_order_of(b, a, 0);
    if (!xl_is_unsure(order)) return order == wanted ? b : a;
    if (!xl_is_finite(a) || !xl_is_finite(b)) return xl_unknown();
    float lows = b.low - a.low;
    xl_ball chosen = ((b.high - a.high) + lows < 0) == (wanted == XL_LESS) ? b : a;
    chosen.radius = xl_mad(fabs(lows), 2 * XL_UNIT, fmax(a.radius, b.radius));
    chosen.origin = xl_origin(a.origin + b.origin, 17 + wanted);
    return chosen;
}

xl_ball xl_min(xl_ball a, xl_ball b) { return xl_extreme(a, b, XL_LESS); }
xl_ball xl_max(xl_ball a, xl_ball b) { return xl_extreme(a, b, XL_GREATER); }

// For choosing a pivot.
real xl_magnitude(xl_ball x) { return xl_is_known(x) ? fabs(x.high) + x.radius : INFINITY; }

// Whether the CPU's number is infinite or NaN.
int xl_overflows(xl_ball x) { return xl_is_finite(x) ? 0 : x.radius == 0 ? 1 : XL_UNSURE; }

// The code of a worksheet function's error, or zero.
int xl_fault(xl_ball value, xl_ball fault, int undecided) {
    if (fault.radius != 0) return XL_UNSURE;
    return fault.high == 0 ? xl_select_code(xl_overflows(value), (int)(XL_NUM & 0xFF), 0) : fault.high < 0 ? undecided : (int)fault.high;
}

// For up to 48 bits.
xl_ball xl_of_whole(long whole) {
    float2 centre = xl_pair((float)(int)(whole >> 24) * 0x1p24f, (float)(int)(whole & 0xFFFFFF));
    return xl_around(centre, 0, xl_origin((uint)whole + (uint)(whole >> 32), 22));
}

long xl_to_whole(xl_ball x) { return (long)x.high + (long)x.low; }

xl_ball xl_to_real(int code) { return xl_is_unsure(code) ? xl_unknown() : xl_exactly((float)code); }

// The nearest index to `index` among `len`.
int xl_nearest(xl_ball index, int len) {
    if (index.radius == 0 && index.low == 0) return index.high > 0 ? min((int)fmin(index.high, 0x1p30f), len - 1) : 0;
    xl_ball whole = xl_floor(index);
    return !xl_is_known(whole) ? XL_UNSURE : whole.high < 0 ? 0 : whole.high < 0x1p30f ? min((int)xl_to_whole(whole), len - 1) : len - 1;
}

int xl_to_code(xl_ball whole) { return whole.radius != 0 ? XL_UNSURE : whole.high < 0 ? XL_UNDECIDED : xl_nearest(whole, XL_CODES); }

// The origin of a number from a cell. It ends in the number's last six bits, which a pair of floats cannot hold, so
// that `xl_f64_of_ball` can restore them.
uint xl_origin_of_bits(ulong size) { return xl_origin(xl_origin((uint)(size >> 32), 23) + (uint)size, 24) << 6 | ((uint)size & 63); }

// The fp64 number with these bits. The twin of `Ball::of`.
xl_ball xl_of_bits(ulong bits) {
    ulong size = xl_f64_abs(bits);
    int exponent = (int)(size >> 52) - 1023;
    xl_ball ball = xl_ball_of(0, 0, size == 0 ? 0.0f : XL_LEAST_RADIUS, xl_origin_of_bits(size));
    if (exponent > 126) {
        ball.high = xl_f64_is_nan(size) ? NAN : INFINITY;
        ball.radius = size < XL_F64_INFINITY ? 1.0f : 0.0f;
    } else if (exponent >= -126) {
        // The low 29 bits are taken as a signed number. If that is negative, the high 24 bits are rounded up.
        int tail = as_int((uint)size << 3) >> 3;
        float head = (float)((int)(xl_f64_significand(size) >> 29) + (tail < 0)), low = (float)tail, scale = xl_two_to(exponent);
        float2 centre = xl_pair(head * 0x1p-23f, low * 0x1p-52f) * scale;
        float lost = fabs((float)(tail - (int)low)) * 0x1p-52f * scale;
        ball = xl_around(centre, scale < XL_LEAST_EXACT ? lost + XL_LEAST_RADIUS : lost, ball.origin);
    }
    return bits >> 63 ? xl_neg(ball) : ball;
}

#define xl_of_f64(x) xl_of_bits(x)

// The fp64 number nearest to the centre of a ball, and how far the CPU's may be from it.
xl_f64 xl_f64_of_ball(xl_ball x, float *radius) {
    ulong sign = x.high < 0 ? XL_F64_SIGN : 0UL;
    x = x.high < 0 ? xl_neg(x) : x;
    *radius = x.high + x.radius < 0x1p127f ? x.radius : INFINITY;
    if (!(x.high >= FLT_MIN && x.high < 0x1p127f)) return 0;
    // Below a power of two, the numbers are twice as dense.
    float places = as_uint(x.high) << 9 == 0 && x.low < 0 ? 0x1p53f : 0x1p52f;
    ulong nearest = xl_bits_of_real(x.high) + (ulong)(long)(int)rint(x.low * xl_two_to(-xl_float_exponent(x.high)) * places);
    if (x.radius == 0) return sign | nearest;
    // It may be a cell's own number, which has only been passed along.
    ulong own = nearest + (ulong)(long)(as_int((x.origin - (uint)nearest) << 26) >> 26);
    bool is_own = x.radius <= x.high * XL_UNIT * XL_UNIT && x.origin == xl_origin_of_bits(own);
    *radius = is_own ? 0.0f : xl_mad(x.high, XL_F64_UNIT, *radius);
    return sign | (is_own ? own : nearest);
}

// The bits of a decimal of 12 digits, if a positive ball is narrow enough to single one out, and otherwise `nearest`.
// So a result such as a price times a quantity is stored as the short decimal that it is, and rounds and compares as
// one.
ulong xl_bits_of_decimal(xl_ball x, ulong nearest) {
    float scale = 1;
    while (scale < 1e10f && x.high * scale < 1e11f) scale *= 10;
    float2 scaled = xl_pair_mad(xl_centre(x), (float2)(scale, 0.0f), (float2)(0.0f));
    float high = rint(scaled.x), rest = scaled.x - high + scaled.y, reach = x.radius * scale;
    if (!(high < 0x1p53f && reach < 0x1p-3f && fabs(rest - rint(rest)) <= reach)) return nearest;
    return xl_f64_div(xl_f64_of_whole((long)high + (long)rint(rest)), xl_bits_of_real(scale));
}

// A number for a cell. It is pending unless it is within `tolerance` of the CPU's, as a share of it.
XL_NOINLINE val xl_value_of(xl_ball x, float tolerance) {
    float radius, size = fabs(x.high);
    xl_f64 nearest = xl_f64_of_ball(x, &radius);
    if (radius == 0) return nearest;
    // Here the CPU still has every whole number, and pairs no longer do.
    bool may_be_whole = size >= XL_MOST_WHOLE / 2 && size <= 0x1p53f;
    if (!(radius <= size * tolerance && radius < INFINITY) || may_be_whole) return XL_PENDING;
    return (nearest & XL_F64_SIGN) | xl_bits_of_decimal(xl_abs(x), xl_f64_abs(nearest));
}

// The twins of `Packed::from_parts` and `Packed::parts`. What is not sure enough is pending, and sets `left`.
val xl_pack(xl_ball number, int kind, int fault, int *left) {
    if (fault > 0) return fault >= XL_UNDECIDED ? XL_PENDING : XL_ERROR(fault);
    val v = XL_BLANK;
    if (xl_is_unsure(fault) || xl_is_unsure(kind)) v = XL_PENDING;
    else if (kind == 0) v = xl_value_of(number, XL_TOLERANCE);
    else if (kind < 3 && number.radius != 0) v = XL_PENDING;
    else if (kind < 3) v = kind == 1 ? XL_TAGGED(0xFFFB, (ulong)xl_to_whole(number) & XL_PAYLOAD) : xl_bool(number.high != 0);
    *left |= v == XL_PENDING;
    return v;
}

xl_ball xl_number_of(val v) {
    return xl_is_number(v) ? xl_of_bits(v) : xl_of_whole(xl_is_text(v) || xl_is_bool(v) ? (long)(v & XL_PAYLOAD) : 0L);
}

// A slot has two words, `gap` apart. The twin of `Dialect::slot_words`.
#define XL_SLOT_WORDS 2

xl_ball xl_load_slot(global const ulong *slot, int gap) {
    float2 centre = as_float2(slot[0]);
    uint2 rest = as_uint2(slot[gap]);
    return xl_around(centre, as_float(rest.x), rest.y);
}

void xl_store_slot(global ulong *slot, int gap, xl_ball x) {
    slot[0] = as_ulong(xl_centre(x));
    slot[gap] = as_ulong((uint2)(as_uint(x.radius), x.origin));
}

// The twin of `Checked`: a fault is zero, an error's code, or negative for "undecided".
typedef struct {
    xl_ball value;
    xl_ball fault;
} xl_outcome;

xl_outcome xl_outcome_of(xl_ball value, xl_ball fault) {
    xl_outcome outcome;
    outcome.value = value;
    outcome.fault = fault;
    return outcome;
}
