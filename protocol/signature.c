typedef int signature_unit;
