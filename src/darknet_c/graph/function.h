/* Functions of one value: Darknet's activations, and a few that layers are composed from. */
#pragma once

typedef enum {
    DN_FN_LINEAR,
    DN_FN_LEAKY,  /* x if positive, else a * x; 0 <= a <= 1 */
    DN_FN_CLAMP,  /* to [a, b] */
    DN_FN_AFFINE, /* a * x + b */
    DN_FN_POWER,  /* x ^ a */
    DN_FN_EXP,
    DN_FN_SIGN, /* 1 if positive, else -1 */
    DN_FN_LOGISTIC,
    DN_FN_MISH,
    DN_FN_SWISH,
    DN_FN_HARD_MISH,
    DN_FN_GELU,
    DN_FN_TANH,
    DN_FN_LOGGY,
    DN_FN_RAMP,
    DN_FN_ELU, /* a * (x if positive, else b * (e^x - 1)) */
    DN_FN_PLSE,
    DN_FN_LHTAN,
    DN_FN_STAIR,
    DN_FN_COUNT
} dn_function_kind;

/* Zeroed, it is the identity. */
typedef struct {
    dn_function_kind kind;
    float a, b;
} dn_function;

/* DN_PRELU multiplies only where its first operand is negative. */
typedef enum { DN_ADD, DN_SUBTRACT, DN_MULTIPLY, DN_DIVIDE, DN_MAXIMUM, DN_PRELU } dn_operator;

static inline const char *dn_function_name(dn_function_kind kind)
{
    static const char *const names[DN_FN_COUNT] = {
        "linear",   "leaky", "clamp", "affine",    "power", "exp",  "sign",
        "logistic", "mish",  "swish", "hard_mish", "gelu",  "tanh", "loggy",
        "ramp",     "elu",   "plse",  "lhtan",     "stair"};
    return names[kind];
}
