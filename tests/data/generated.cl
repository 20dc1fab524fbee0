#include "range.cl"
#include "aggregate.cl"
#include "functions/divide.cl"
#include "functions/multiply.cl"
#include "functions/subtract.cl"
#include "logic.cl"

val formula(ulong stream, uint sheet, uint row, uint col, val in0, xl_range in1, val in2, val in3, val in4) {
    val v0 = in4;
    val v1 = in3;
    val v2 = xl_compare(4, v0, v1);
    val v3 = in2;
    val v11;
    {
        xl_tally tally = xl_start(0);
        for (int i = 0; i < in1.rows; i++) for (int j = 0; j < 1; j++) {
            val v8 = xl_at(in1, i, j);
            val v9 = fn_subtract(v8, v0);
            val v10 = fn_multiply(v9, v9);
            xl_take(&tally, 0, v10, true);
        }
        v11 = xl_finish(tally, 0, false);
    }
    val v12 = in0;
    val v13 = fn_divide(v11, v12);
    val v14 = xl_if(v2, v3, v13);
    return v14;
}

kernel void strip(int lanes, int lines, global val *out, int step, int jump, ulong stream, uint sheet, uint row, uint col,
    val value0,
    global const val *cells1, int first1, int step1, int jump1, int limit1, int pitch1, int rows1, int cols1,
    val value2,
    val value3,
    global const val *cells4, int first4, int step4, int jump4, int limit4) {
    int item = get_global_id(0), lane = item % lanes, line = item / lanes;
    if (line < lines) out[lane * step + line * jump] = xl_store(xl_result(formula(stream, sheet, row + lane, col + line,
        xl_load(value0),
        xl_range_of(cells1, first1 + lane * step1 + line * jump1, limit1, pitch1, rows1, cols1),
        xl_load(value2),
        xl_load(value3),
        xl_cell(cells4, first4 + lane * step4 + line * jump4, limit4))));
}
