"""What the clinic's judgements become: an audit and a data set."""
