"""Our own method: threshold rules that are kept only if they hold on unseen storms."""
