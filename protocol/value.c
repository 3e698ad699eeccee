typedef int value_unit;
