// The function that importer.cl needs.

int triple(int value) { return 3 * value; }
