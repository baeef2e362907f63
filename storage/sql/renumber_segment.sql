-- Gives an emptied segment a new id, so that no cached tree can be taken for its own.
UPDATE _segment SET id = :new_id WHERE id = :id;
