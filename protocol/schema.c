typedef int schema_unit;
