"""`bk-dynamic report`: the summaries of a period, added up."""
