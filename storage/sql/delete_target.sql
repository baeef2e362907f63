DELETE FROM _target WHERE service = :service AND instance = :instance AND source = :source;
