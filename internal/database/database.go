// Package database opens PostgreSQL, migrates it and runs transactions on it.
package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/agentpay/agentpay/migrations"
)

const (
	connectionsMax     = 24
	connectTimeout     = 5 * time.Second
	connectionIdleMax  = 5 * time.Minute
	migrationWaitMax   = 300 // seconds
	migrationPollEvery = 1   // second
)

// DB is a pool of connections to a migrated database.
type DB struct {
	pool *sql.DB
	orm  *gorm.DB
}

// Open connects and applies any migration that has not run. Processes that start together take turns.
func Open(ctx context.Context, url string) (*DB, error) {
	settings, err := pgx.ParseConfig(url)
	if err != nil {
		// The parser's own message may repeat a password that it failed to recognise as one.
		return nil, errors.New("database_url is not valid: write it as postgres://user:password@host:5432/database")
	}
	if settings.ConnectTimeout == 0 {
		settings.ConnectTimeout = connectTimeout
	}
	pool := stdlib.OpenDB(*settings, stdlib.OptionAfterConnect(readNumericAsText))
	pool.SetMaxOpenConns(connectionsMax)
	pool.SetMaxIdleConns(connectionsMax)
	pool.SetConnMaxIdleTime(connectionIdleMax)

	db, err := prepare(ctx, pool)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return db, nil
}

// readNumericAsText saves converting each amount from binary to the text that it is then parsed from.
func readNumericAsText(_ context.Context, conn *pgx.Conn) error {
	conn.TypeMap().RegisterType(&pgtype.Type{
		Name: "numeric", OID: pgtype.NumericOID, Codec: &pgtype.TextFormatOnlyCodec{Codec: pgtype.NumericCodec{}},
	})
	return nil
}

func prepare(ctx context.Context, pool *sql.DB) (*DB, error) {
	if err := pool.PingContext(ctx); err != nil {
		return nil, fmt.Errorf("connect to PostgreSQL (check database_url and that the server is up): %w", err)
	}
	if err := migrate(ctx, pool); err != nil {
		return nil, fmt.Errorf("migrate the database: %w", err)
	}
	orm, err := gorm.Open(postgres.New(postgres.Config{Conn: pool}), &gorm.Config{
		SkipDefaultTransaction: true,
		DisableAutomaticPing:   true,
		// GORM's log prints query arguments, and those include callers' text.
		Logger: logger.Discard,
	})
	if err != nil {
		return nil, fmt.Errorf("start GORM: %w", err)
	}
	return &DB{pool: pool, orm: orm}, nil
}

func migrate(ctx context.Context, pool *sql.DB) error {
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(migrationPollEvery, migrationWaitMax))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, pool, migrations.Files, goose.WithSessionLocker(locker))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return fmt.Errorf("its schema is version %d and this release knows only %d: run the newer release", stored, known)
	}
	return err
}

// ORM runs ordinary statements outside any transaction.
func (db *DB) ORM(ctx context.Context) *gorm.DB { return db.orm.WithContext(ctx) }

// Now reads the database's clock, which all days and deadlines follow.
func (db *DB) Now(ctx context.Context) (time.Time, error) {
	var now time.Time
	if err := db.pool.QueryRowContext(ctx, `SELECT agentpay_now()`).Scan(&now); err != nil {
		return now, fmt.Errorf("read the database's clock: %w", err)
	}
	return now.UTC(), nil
}

// InstallationID tells this database from any other.
func (db *DB) InstallationID(ctx context.Context) (string, error) {
	var id string
	if err := db.pool.QueryRowContext(ctx, `SELECT id::text FROM installation`).Scan(&id); err != nil {
		return "", fmt.Errorf("read the installation id: %w", err)
	}
	return id, nil
}

// Close ends all connections.
func (db *DB) Close() error { return db.pool.Close() }
