"""exp and tanh without library calls, which would stop a loop from vectorising; and the gamma functions."""

import math
from typing import Any

from numba import types
from numba.extending import intrinsic

from singular_bayes._compiled import scalar

_LOG2_E = 1 / math.log(2)
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32  # few bits, so a product with it is exact
_LN2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves the biased exponent in the low bits
_FLOOR = -700.0
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_TAYLOR = tuple(1 / math.factorial(order) for order in range(14))


def _shift_into_exponent(_typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(types.int64)
        shifted = builder.shl(builder.bitcast(arguments[0], integer), integer(52))
        return builder.bitcast(shifted, arguments[0].type)

    return types.float64(types.float64), generate


_low_bits_as_exponent: Any = intrinsic(_shift_into_exponent)


@scalar
def _split_exp(x: float) -> tuple[float, float]:
    """(2^k, q) with exp(x) = 2^k (1 + q)."""
    rounded = x * _LOG2_E + _ROUNDER
    k = rounded - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    s, c = r * r, _TAYLOR
    # Two short chains keep the processor busier than one long one.
    even = c[2] + s * (c[4] + s * (c[6] + s * (c[8] + s * (c[10] + s * c[12]))))
    odd = c[3] + s * (c[5] + s * (c[7] + s * (c[9] + s * (c[11] + s * c[13]))))
    return _low_bits_as_exponent(rounded), r + s * (even + r * odd)


@scalar
def exp_negative(x: float) -> float:
    """exp(x) for x <= 0, flushed to zero below -700."""
    power, excess = _split_exp(x)
    return 0.0 if x < _FLOOR else power + power * excess


@scalar
def tanh(x: float) -> float:
    twice = -2 * abs(x)
    power, excess = _split_exp(_FLOOR if twice < _FLOOR else twice)
    exp_minus_one = power * excess + (power - 1)
    return math.copysign(exp_minus_one / (2 + exp_minus_one), x)


@scalar
def larger(first: float, second: float) -> float:
    # Adding zero stops "store it if it is larger" from becoming a masked store, which some processors crawl through.
    return (first if first > second else second) + 0.0


@scalar
def add_exp(peak: float, total: float, term: float) -> tuple[float, float]:
    """Add exp(term) to a sum held as exp(peak) * total. Start from (-inf, 0)."""
    ratio = exp_negative(-abs(term - peak))
    return larger(term, peak), (total * ratio + 1 if term > peak else total + ratio)


@scalar
def log_gamma_and_digamma(x: float) -> tuple[float, float]:
    """Both from one logarithm, by Stirling's series at an argument raised to 12 or more."""
    product, product_slope = 1.0, 0.0
    while x < 12:
        product, product_slope = product * x, product_slope * x + product
        x += 1
    logarithm, r = math.log(x), 1 / x
    s = r * r
    tail = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * (1 / 1188)))))
    tail_slope = s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s * (1 / 132)))))
    value, slope = (x - 0.5) * logarithm - x + _LOG_ROOT_TWO_PI + tail, logarithm - r / 2 - tail_slope
    if product_slope == 0:
        return value, slope
    return value - math.log(product), slope - product_slope / product
